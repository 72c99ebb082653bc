/* Misuse of the extensions, by name, on 2 PEs. */
#include "../conformance/check.h"

#include <shmemx.h>

#define IS(name) (strcmp(argv[1], name) == 0)

int main(int argc, char **argv)
{
    static long source[4], dest[4], lock;
    shmemx_set_t *set;
    shmemx_group_t *group;
    shmemx_request_t request;
    CHECK(argc == 2);
    start();
    shmemx_create_set_range(SHMEMX_SET_WORLD, 0, 1, &set);
    shmemx_create_group_from_set(set, &group);
    if (IS("set freed twice")) {
        shmemx_set_free(set);
        shmemx_set_free(set);
    } else if (IS("freed group")) {
        shmemx_group_free(group);
        shmemx_group_barrier(group);
    } else if (IS("null group")) {
        shmemx_group_barrier(NULL);
    } else if (IS("ready-made group")) {
        shmemx_group_free(SHMEMX_GROUP_NUMA);
    } else if (IS("absent member")) {
        if (me == 1)
            shmemx_create_group_from_set(set, &group);
    } else if (IS("counts")) {
        const size_t offsets[] = {0, 2}, sent[] = {1, 2}, expected[] = {1, 2};
        shmemx_long_alltoallv(SHMEM_TEAM_WORLD, dest, offsets, expected, source, offsets, sent);
    } else if (IS("lock not held")) {
        shmemx_team_clear_lock(SHMEM_TEAM_WORLD, &lock);
    } else if (IS("sizes")) {
        shmemx_team_malloc(SHMEM_TEAM_WORLD, 100 + 100 * me);
    } else if (IS("world's block")) {
        shmemx_team_free(SHMEM_TEAM_WORLD, shmem_malloc(8));
    } else if (IS("team's block")) {
        shmem_free(shmemx_team_malloc(SHMEM_TEAM_WORLD, 8));
    } else if (IS("different collectives")) {
        if (me == 0)
            shmemx_long_fcollect_nb(SHMEM_TEAM_WORLD, dest, source, 1, &request);
        else
            shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, dest, source, 1, &request);
    } else if (IS("private buffer")) {
        long mine = 0;
        shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, dest, &mine, 1, &request);
        shmem_long_wait_until(&lock, SHMEM_CMP_EQ, 1);
    } else if (IS("unmatched")) {
        if (me == 0) {
            shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, dest, source, 1, &request);
            dawdle(20000);
            shmemx_request_wait(&request);
        }
    } else if (IS("stale request")) {
        shmemx_sync_all_nb(&request);
        shmemx_request_t copy = request;
        shmemx_request_wait(&request);
        shmemx_request_wait(&copy);
    } else if (IS("late")) {
        /* No mistake: PE 0 and its worker wait for long, while PE 1 computes. */
        if (me == 1)
            for (clock_t until = clock() + CLOCKS_PER_SEC * 6 / 10; clock() < until;) {
            }
        shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, dest, source, 1, &request);
        dawdle(20000);
        shmemx_request_wait(&request);
    }
    shmem_barrier_all();
    return finish();
}
