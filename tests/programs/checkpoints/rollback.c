/* What checkpoints and rollbacks do when nothing crashes. */
#include "../conformance/check.h"

#include <shmemx.h>

enum { COUNT = 100000 };

static void fill(long *data, size_t count, long seed)
{
    for (size_t i = 0; i < count; i++)
        data[i] = seed * 1000003 + me * 101 + (long)i;
}

static bool holds(const long *data, size_t count, long seed)
{
    for (size_t i = 0; i < count; i++)
        if (data[i] != seed * 1000003 + me * 101 + (long)i)
            return false;
    return true;
}

static void forget(const char *name) { CHECK(shmemx_protect(name, NULL, 0) == 0); }

static void there_is_none_at_first(void)
{
    CHECK(shmemx_rollback() == 1);
    CHECK(shmemx_rollback() == 1);
    CHECK(shmemx_checkpoint() == 0);
    CHECK(shmemx_rollback() == 0);
}

static void every_kind_of_memory_returns_to_the_newest(void)
{
    static long global[7], unprotected;
    long stack[3];
    size_t own_count = COUNT + 13 * (size_t)me;
    long *heap = shmem_malloc(COUNT * sizeof *heap), *own = malloc(own_count * sizeof *own);
    struct {
        const char *name;
        long *data;
        size_t count;
    } regions[] = {{"global", global, 7}, {"stack", stack, 3}, {"heap", heap, COUNT},
                   {"privé", own, own_count}};
    EACH(region, regions)
        CHECK(shmemx_protect(region->name, region->data, region->count * sizeof(long)) == 0);
    for (long seed = 1; seed <= 4; seed++) {
        EACH(region, regions)
            fill(region->data, region->count, seed);
        CHECK(shmemx_checkpoint() == 0);
    }
    for (int again = 0; again < 2; again++) {
        EACH(region, regions)
            fill(region->data, region->count, 9);
        unprotected++;
        CHECK(shmemx_rollback() == 0);
        EACH(region, regions)
            CHECK(holds(region->data, region->count, 4));
    }
    CHECK(unprotected == 2);
    EACH(region, regions)
        forget(region->name);
    shmem_free(heap);
    free(own);
}

static void traffic_is_completed_first(void)
{
    static long inbox[COUNT], outbox[COUNT];
    shmemx_protect("inbox", inbox, sizeof inbox);
    for (long i = 0; i < COUNT; i++)
        outbox[i] = me + 1;
    shmem_long_put_nbi(inbox, outbox, COUNT, right);
    shmemx_checkpoint();
    shmem_long_p(&inbox[COUNT - 1], -1, right);
    shmemx_rollback();
    shmem_barrier_all();
    CHECK(inbox[0] == left + 1 && inbox[COUNT - 1] == left + 1);
    forget("inbox");
}

static void data_follows_its_name(void)
{
    long *symmetric = shmem_malloc(8 * sizeof(long)), own[8];
    long *pairs[][2] = {{symmetric, symmetric + 4}, {own, own + 4}, {own, symmetric}};
    EACH(pair, pairs) {
        long *from = (*pair)[0], *to = (*pair)[1];
        fill(from, 4, 1);
        shmemx_protect("moved", from, 4 * sizeof(long));
        shmemx_checkpoint();
        fill(from, 4, 2);
        fill(to, 4, 3);
        shmemx_protect("moved", to, 4 * sizeof(long));
        shmemx_rollback();
        CHECK(holds(to, 4, 1) && holds(from, 4, 2));
    }
    forget("moved");
    shmem_free(symmetric);
}

static void blocks_return_with_their_data(void)
{
    long *block = shmem_malloc(COUNT * sizeof(long)), *fence = shmem_malloc(8);
    fill(block, COUNT, 1);
    shmemx_protect("block", block, COUNT * sizeof(long));
    shmemx_checkpoint();

    long *moved = shmem_realloc(block, 2 * COUNT * sizeof(long));
    CHECK(moved != block);
    shmemx_protect("block", moved, 2 * COUNT * sizeof(long));
    long *later = shmem_calloc(COUNT, sizeof(long));
    shmemx_protect("later", later, sizeof(long));
    shmemx_rollback();
    CHECK(holds(block, COUNT, 1));

    /* Both names are as they were, too: this would otherwise save freed memory. */
    fill(block, COUNT, 2);
    shmemx_checkpoint();
    forget("block");
    shmem_free(block);
    memset(shmem_malloc(COUNT * sizeof(long)), 0, COUNT * sizeof(long));
    shmemx_rollback();
    CHECK(holds(block, COUNT, 2));
    forget("block");
    shmem_free(block);
    shmem_free(fence);
}

__attribute__((noinline)) static void use_a_local(bool is_first)
{
    long local[4000] = {0};
    shmemx_protect("local", local, sizeof local);
    if (is_first) {
        fill(local, LENGTH(local), 5);
        shmemx_checkpoint();
    }
    CHECK(holds(local, LENGTH(local), 5));
}

static void data_of_a_dead_frame_waits_for_its_name(void)
{
    use_a_local(true);
    shmemx_rollback();
    use_a_local(false);
    forget("local");
}

static void teams_return_and_locks_are_freed(void)
{
    static long lock;
    shmem_team_t team;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, npes, NULL, 0, &team);
    shmemx_checkpoint();
    shmem_team_destroy(team);
    if (me == npes - 1)
        shmem_set_lock(&lock);
    shmemx_rollback();
    CHECK(shmem_team_n_pes(team) == npes && shmem_team_sync(team) == 0);
    shmem_set_lock(&lock);
    shmem_clear_lock(&lock);
    shmem_team_destroy(team);
}

int main(void)
{
    start();
    RUN(there_is_none_at_first);
    RUN(every_kind_of_memory_returns_to_the_newest);
    RUN(traffic_is_completed_first);
    RUN(data_follows_its_name);
    RUN(blocks_return_with_their_data);
    RUN(data_of_a_dead_frame_waits_for_its_name);
    RUN(teams_return_and_locks_are_freed);
    return finish();
}
