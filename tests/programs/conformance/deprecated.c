/* A program in the style of OpenSHMEM 1.0. The old atomics and the active-set collectives are
 * tested beside their successors. */
#include "check.h"
#include "types.h"
#include <mpp/shmem.h>

#define SAME(NAME) _Static_assert(_SHMEM_##NAME == SHMEM_##NAME, #NAME " has its old spelling");
SAME(SYNC_VALUE) SAME(BARRIER_SYNC_SIZE) SAME(BCAST_SYNC_SIZE) SAME(COLLECT_SYNC_SIZE)
SAME(REDUCE_SYNC_SIZE) SAME(REDUCE_MIN_WRKDATA_SIZE)
SAME(MAJOR_VERSION) SAME(MINOR_VERSION) SAME(MAX_NAME_LEN)
SAME(CMP_EQ) SAME(CMP_NE) SAME(CMP_LT) SAME(CMP_LE) SAME(CMP_GT) SAME(CMP_GE)

static void queries(void)
{
    CHECK(_my_pe() == me && _num_pes() == npes);
    CHECK(strcmp(_SHMEM_VENDOR_STRING, SHMEM_VENDOR_STRING) == 0);
}

/* The old and the new names share one heap. */
static void allocation(void)
{
    int *block = must(shmalloc(sizeof *block)), *aligned = must(shmemalign(4096, sizeof *aligned));
    CHECK((uintptr_t)aligned % 4096 == 0);
    shmem_int_p(block, me, right);
    shmem_int_p(aligned, -me, right);
    shmem_barrier_all();
    block = must(shrealloc(block, 100000));
    CHECK(*block == left && *aligned == -left && shmem_int_g(block, right) == me);
    shmem_free(aligned);
    shfree(block);
    shfree(must(shmem_malloc(8)));
    CHECK(shmalloc(0) == NULL && shmalloc(SIZE_MAX) == NULL);
}

/* The variable leaves 5 late, by a change in its top byte only. */
#define AWAIT(N, T, ...) \
    { \
        static T variable = 5; \
        T changed = (T)(5 + (1ull << (8 * sizeof(T) - 2))); \
        if (me == 0) \
            dawdle(1000); \
        shmem_##N##_p(&variable, changed, right); \
        __VA_ARGS__; \
        CHECK(variable == changed); \
    }
#define TYPED_WAIT(N, T) AWAIT(N, T, shmem_##N##_wait(&variable, 5))

/* Parentheses call the functions, rather than the type-generic macros of the same names. */
static void waits(void)
{
    STANDARD_AMO_TYPES(TYPED_WAIT)
    SHORT_TYPES(TYPED_WAIT)
    AWAIT(long, long, (shmem_wait)(&variable, 5))
    AWAIT(long, long, (shmem_wait_until)(&variable, _SHMEM_CMP_GT, 5))
}

static void untyped_swap(void)
{
    static long word = LONG_MIN;
    CHECK((shmem_swap)(&word, me, right) == LONG_MIN);
    shmem_barrier_all();
    CHECK(word == left);
}

static void cache_routines_do_nothing(void)
{
    static long word;
    shmem_clear_cache_inv();
    shmem_clear_cache_line_inv(&word);
    shmem_long_p(&word, me + 1, right);
    shmem_barrier_all();
    shmem_udcflush();
    shmem_udcflush_line(&word);
    shmem_set_cache_line_inv(&word);
    shmem_set_cache_inv();
    CHECK(word == left + 1);
}

static int last_word;

/* Registered before start_pes, so it runs after the implicit finalization, which must have waited
 * for the late PE and completed its put. */
static void after_implicit_finalization(void)
{
    if (last_word == left + 1)
        passed();
    else
        fprintf(stderr, "PE %d: implicit finalization lost a put\n", me);
}

int main(void)
{
    CHECK(atexit(after_implicit_finalization) == 0);
    start_pes(0);
    start_pes(99); /* The argument is ignored, and so is a second call. */
    find_neighbours();

    RUN(queries);
    RUN(allocation);
    RUN(waits);
    RUN(untyped_swap);
    RUN(cache_routines_do_nothing);

    if (me == 0)
        dawdle(20000);
    shmem_int_p(&last_word, me + 1, right);
    if (me % 2)
        exit(0);
    return 0;
}
