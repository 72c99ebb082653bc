/* Starting and stopping the library, and what it says about itself. */
#include "check.h"

_Static_assert(SHMEM_MAJOR_VERSION == 1 && SHMEM_MINOR_VERSION == 6, "the version");
_Static_assert(SHMEM_THREAD_SINGLE < SHMEM_THREAD_FUNNELED &&
                   SHMEM_THREAD_FUNNELED < SHMEM_THREAD_SERIALIZED &&
                   SHMEM_THREAD_SERIALIZED < SHMEM_THREAD_MULTIPLE,
               "the thread levels increase");
_Static_assert(sizeof SHMEM_VENDOR_STRING <= SHMEM_MAX_NAME_LEN, "the name fits");
#define FITS(KIND) _Static_assert(SHMEM_##KIND##_SYNC_SIZE <= SHMEM_SYNC_SIZE, #KIND " fits");
FITS(BARRIER) FITS(BCAST) FITS(COLLECT) FITS(REDUCE) FITS(ALLTOALL) FITS(ALLTOALLS)

static bool is_initialized(void)
{
    int initialized = -1;
    shmem_query_initialized(&initialized);
    return initialized;
}

static void version_and_name(void)
{
    int major = 0, minor = 0;
    shmem_info_get_version(&major, &minor);
    CHECK(major == 1 && minor == 6);

    char name[SHMEM_MAX_NAME_LEN + 1];
    memset(name, '?', sizeof name);
    shmem_info_get_name(name);
    CHECK(strcmp(name, SHMEM_VENDOR_STRING) == 0 && name[SHMEM_MAX_NAME_LEN] == '?');
}

/* Profiling levels mean nothing without a tool. */
static void pcontrol_changes_nothing(void)
{
    static int count;
    for (int level = -1; level <= 3; level++) {
        shmem_pcontrol(level, "more", 1.5);
        shmem_int_atomic_inc(&count, right);
    }
    shmem_barrier_all();
    CHECK(count == 5);
}

int main(void)
{
    static const int levels[] = {SHMEM_THREAD_SINGLE, SHMEM_THREAD_FUNNELED,
                                 SHMEM_THREAD_SERIALIZED, SHMEM_THREAD_MULTIPLE};
    static int inboxes[LENGTH(levels)];
    EACH(level, levels) {
        int provided = -1, queried = -2, *inbox = &inboxes[level - levels];
        DOING("thread level %d", *level);
        CHECK(!is_initialized());
        CHECK(shmem_init_thread(*level, &provided) == 0 && is_initialized());
        find_neighbours();
        shmem_query_thread(&queried);
        CHECK(*level <= provided && provided <= SHMEM_THREAD_MULTIPLE && queried == provided);

        /* Finalizing completes the put, and globals keep their values afterwards. */
        if (me == 0)
            dawdle(2000);
        shmem_int_p(inbox, me + 1, right);
        shmem_finalize();
        CHECK(!is_initialized() && *inbox == left + 1);
    }

    int first_number = me, level = -1;
    start();
    CHECK(me == first_number);
    shmem_query_thread(&level);
    CHECK(SHMEM_THREAD_SINGLE <= level && level <= SHMEM_THREAD_MULTIPLE);
    RUN(version_and_name);
    RUN(pcontrol_changes_nothing);
    return finish();
}
