/* Groups, a team's block and lock, and non-blocking collectives outlive the death of PE 1. */
#include "../conformance/check.h"

#include <shmemx.h>
#include <signal.h>

enum { STEPS = 6 };

static shmemx_group_t *group;
static shmem_team_t team;
static long *tally, step, lock, one = 1, sum;

static void body(void *unused)
{
    (void)unused;
    while (step < STEPS) {
        shmemx_request_t request;
        size_t used = shmemx_team_heap_used();
        CHECK(used == (group ? 64 : 0));
        if (group) {
            /* A rollback takes this block away again. */
            long *scratch = shmemx_team_malloc(team, 1000);
            shmemx_team_set_lock(team, &lock);
            shmem_long_p(tally, shmem_long_g(tally, 1) + 1, 1);
            if (me == 1 && step == 3 && shmemx_pe_my_incarnation() == 1)
                raise(SIGKILL);
            shmemx_team_clear_lock(team, &lock);
            shmemx_team_free(team, scratch);
        }
        shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, &sum, &one, 1, &request);
        if (group)
            shmemx_group_barrier(group);
        shmemx_request_wait(&request);
        CHECK(sum == npes && shmem_team_sync(SHMEMX_TEAM_NUMA) == 0);
        sum = 0;
        step++;
        shmemx_checkpoint();
    }
}

int main(void)
{
    static long number, highest, lowest;
    shmemx_set_t *set;
    shmemx_group_t *all;
    shmemx_request_t request;
    start();
    /* The first of these ends last, and a replacement must not take one for the other. */
    number = me;
    if (me == 0)
        shmem_long_min_reduce(SHMEM_TEAM_WORLD, &lowest, &number, 1);
    shmemx_long_max_reduce_nb(SHMEM_TEAM_WORLD, &highest, &number, 1, &request);
    if (me != 0)
        shmem_long_min_reduce(SHMEM_TEAM_WORLD, &lowest, &number, 1);
    shmemx_request_wait(&request);
    CHECK(highest == npes - 1 && lowest == 0);

    shmemx_create_set_range(SHMEMX_SET_WORLD, 0, npes - 1, &set);
    shmemx_create_group_from_set(set, &all);
    shmemx_group_split_color(all, me == 0 ? -1 : 0, &group);
    shmemx_group_free(all);
    team = shmemx_group_team(group);
    if (group) {
        tally = must(shmemx_team_calloc(team, 1, sizeof *tally));
        shmemx_protect("tally", tally, sizeof *tally);
    }
    shmemx_protect("step", &step, sizeof step);
    CHECK(shmemx_run_resilient(body, NULL) == 0);
    CHECK(me != 1 || (shmemx_pe_my_incarnation() == 2 && *tally == STEPS * (npes - 1)));
    CHECK(shmemx_set_my_index(shmemx_group_set(group)) == me - 1);
    shmemx_team_free(team, tally);
    shmemx_group_free(group);
    return finish();
}
