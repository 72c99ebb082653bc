/* An inner shmem_finalize is a barrier that frees nothing. The last frees everything, so that each
 * new start finds an empty heap. The heap is capped at HEAP bytes. */
#include "conformance/check.h"

enum { HEAP = 1 << 20, LIVES = 20 };

struct resources {
    shmem_team_t team;
    shmem_ctx_t ctx;
    int *block;
};

static void use(const struct resources *resources)
{
    static long lock, sync[SHMEM_BARRIER_SYNC_SIZE];
    static int round, total;
    round++;
    EACH(word, sync)
        *word = SHMEM_SYNC_VALUE;
    shmem_barrier_all();

    shmem_set_lock(&lock);
    shmem_ctx_int_p(resources->ctx, resources->block, round + me, npes - 1 - right);
    shmem_ctx_quiet(resources->ctx);
    shmem_clear_lock(&lock);
    shmem_barrier(0, 0, npes, sync);
    CHECK(*resources->block == round + left);
    CHECK(shmem_int_sum_reduce(resources->team, &total, resources->block, 1) == 0);
    CHECK(total == npes * round + npes * (npes - 1) / 2);
    shmem_barrier_all();
}

static void finalize_and_expect(bool still_initialized)
{
    static int arrivals, finalizations;
    int initialized;
    if (me == 0)
        dawdle(300);
    shmem_int_atomic_inc(&arrivals, right);
    shmem_finalize();
    CHECK(__atomic_load_n(&arrivals, __ATOMIC_RELAXED) >= ++finalizations);
    shmem_query_initialized(&initialized);
    CHECK(!!initialized == still_initialized);
}

int main(void)
{
    for (int life = 0; life < LIVES; life++) {
        int depth = life % 4, provided;
        DOING("life %d", life);
        start();
        struct resources resources = {.team = reversed_world(),
                                      .block = must(shmem_calloc(HEAP, 1))};
        CHECK(all_bytes_are(resources.block, HEAP, 0));
        memset(resources.block, 0xff, HEAP);
        CHECK(shmem_team_create_ctx(resources.team, 0, &resources.ctx) == 0);
        use(&resources);

        for (int i = 0; i < depth; i++) {
            if (i % 2)
                shmem_init();
            else
                CHECK(shmem_init_thread(SHMEM_THREAD_SINGLE, &provided) == 0);
            use(&resources);
        }
        for (int i = 0; i < depth; i++) {
            finalize_and_expect(true);
            use(&resources);
        }

        /* The PEs leave behind teams with unequal histories. */
        shmem_team_t parity = same_parity();
        for (int i = 0; i < 3 * (me % 2); i++)
            CHECK(shmem_team_sync(split(parity, 0, 1, shmem_team_n_pes(parity))) == 0);
        finalize_and_expect(false);
    }
    return passed();
}
