/* Explicit handles, and non-blocking fences, quiets and collectives, on any number of PEs. */
#include "../conformance/check.h"

#include <shmemx.h>

enum { LARGE = 100000 };

static long *source, *dest;

static void fill(long *array, size_t count, long first)
{
    for (size_t i = 0; i < count; i++)
        array[i] = first + (long)i;
}

static bool is_filled(const long *array, size_t count, long first)
{
    size_t i = 0;
    while (i < count && array[i] == first + (long)i)
        i++;
    return i == count;
}

static void complete(shmemx_request_t *request, bool by_testing)
{
    if (by_testing)
        while (!shmemx_request_test(request)) {
        }
    else
        shmemx_request_wait(request);
    CHECK(*request == SHMEMX_REQUEST_NULL && shmemx_request_test(request));
}

static void transfers(void)
{
    static int arrived;
    shmemx_request_t request;
    for (int round = 1; round <= 8; round++) {
        size_t count = round % 2 ? 3 : LARGE;
        DOING("round %d", round);
        fill(source, count, me + round);
        if (round <= 4) {
            shmemx_put_nb(dest, source, count, right, &request);
        } else {
            shmem_long_put_nbi(dest, source, count, right);
            (round <= 6 ? shmemx_quiet_nbi : shmemx_fence_nbi)(&request);
        }
        complete(&request, round & 2);
        if (round <= 6) {
            /* The put is complete, so the news of it need not follow the same way. */
            fill(source, count, -1);
            __atomic_store_n(&arrived, round, __ATOMIC_RELEASE);
            while (shmem_int_atomic_fetch(&arrived, left) != round)
                dawdle(50);
        } else {
            shmem_int_atomic_set(&arrived, round, right);
            shmem_int_wait_until(&arrived, SHMEM_CMP_EQ, round);
        }
        CHECK(is_filled(dest, count, left + round));
        shmem_barrier_all();
        fill(source, count, -1);
        shmemx_ctx_get64_nb(SHMEM_CTX_DEFAULT, source, dest, count, right, &request);
        complete(&request, round & 2);
        CHECK(is_filled(source, count, me + round));
        shmem_barrier_all();
    }
}

/* One of each kind is in flight, with a blocking collective and a barrier among them. */
static void in_flight(shmem_team_t team, size_t count)
{
    static long one, sum;
    long size = shmem_team_n_pes(team), rank = shmem_team_my_pe(team);
    size_t part = count * npes;
    shmemx_request_t requests[8];
    fill(source, part, rank);
    shmem_team_sync(team);
    CHECK(shmemx_broadcast_nb(team, dest, source, count, (int)size - 1, &requests[0]) == 0);
    CHECK(shmemx_fcollect_nb(team, dest + part, source, count, &requests[1]) == 0);
    CHECK(shmemx_team_sync_nb(team, &requests[2]) == 0);
    CHECK(shmemx_collect_nb(team, dest + 2 * part, source, rank % 2 ? count : 0, &requests[3]) == 0);
    one = 1;
    CHECK(shmem_long_sum_reduce(team, &sum, &one, 1) == 0 && sum == size);
    CHECK(shmemx_alltoall_nb(team, dest + 3 * part, source, count, &requests[4]) == 0);
    CHECK(shmemx_alltoalls_nb(team, dest + 4 * part, source, 1, 2, count / 2, &requests[5]) == 0);
    CHECK(shmemx_max_reduce_nb(team, dest + 5 * part, source, count, &requests[6]) == 0);
    CHECK(shmemx_sum_inscan_nb(team, dest + 6 * part, source, count, &requests[7]) == 0);
    complete(&requests[6], me % 2);
    CHECK(is_filled(dest + 5 * part, count, size - 1));
    shmemx_request_wait_all(LENGTH(requests), requests);
    CHECK(is_filled(dest, count, size - 1) && dest[6 * part] == rank * (rank + 1) / 2);
    for (long peer = 0; peer < size; peer++) {
        CHECK(is_filled(dest + part + peer * count, count, peer));
        CHECK(peer % 2 == 0 || is_filled(dest + 2 * part + peer / 2 * count, count, peer));
        CHECK(is_filled(dest + 3 * part + peer * count, count, peer + rank * (long)count));
        CHECK(dest[4 * part + peer * (count / 2)] == peer + rank * (long)count);
    }
    shmem_team_sync(team);
}

static void collectives(void)
{
    shmem_team_t teams[] = {SHMEM_TEAM_WORLD, same_parity()};
    shmemx_request_t request;
    EACH(team, teams) {
        in_flight(*team, 2);
        in_flight(*team, 2000);
    }
    shmem_team_destroy(teams[1]);
    CHECK(shmemx_team_sync_nb(SHMEM_TEAM_INVALID, &request) != 0 && request == SHMEMX_REQUEST_NULL);
}

/* PEs start the collectives of two teams in different orders. */
static void crossed(void)
{
    shmem_team_t teams[] = {reversed_world(), reversed_world()};
    shmemx_request_t requests[2];
    fill(source, 2, me);
    for (int turn = 0; turn < 2; turn++) {
        int which = (me + turn) % 2;
        shmemx_long_min_reduce_nb(teams[which], dest + which, source + which, 1, &requests[turn]);
    }
    /* Destroying a team waits for what is in flight on it. */
    shmem_team_destroy(teams[0]);
    shmemx_request_wait_all(2, requests);
    CHECK(is_filled(dest, 2, 0));
    shmem_team_destroy(teams[1]);
}

static void split_phase(void)
{
    static int written, released;
    shmemx_request_t requests[3];
    for (int round = 1; round <= 30; round++) {
        int depth = round % 3 + 1;
        /* The last PE arrives only once PE 0 has seen that the barrier is still closed. */
        if (me == npes - 1 && npes > 1)
            shmem_int_wait_until(&released, SHMEM_CMP_EQ, round);
        shmem_int_p(&written, round, right);
        for (int barrier = 0; barrier < depth; barrier++)
            shmemx_barrier_all_nb(&requests[barrier]);
        if (me == 0 && npes > 1) {
            CHECK(!shmemx_request_test(&requests[0]));
            shmem_int_atomic_set(&released, round, npes - 1);
        }
        complete(&requests[0], round % 2);
        CHECK(written == round);
        shmemx_request_wait_all(depth, requests);
        shmemx_sync_all_nb(&requests[0]);
        shmemx_request_wait(&requests[0]);
    }
}

/* PE 0 has a share of the work, and makes no call until every other PE has the results. */
static void progress(void)
{
    static int finished;
    shmemx_request_t requests[3];
    fill(source, LARGE, me);
    shmemx_barrier_all_nb(&requests[0]);
    shmemx_barrier_all_nb(&requests[1]);
    shmemx_long_max_reduce_nb(SHMEM_TEAM_WORLD, dest, source, LARGE, &requests[2]);
    while (me == 0 && __atomic_load_n(&finished, __ATOMIC_ACQUIRE) != npes - 1) {
    }
    shmemx_request_wait_all(3, requests);
    CHECK(is_filled(dest, LARGE, npes - 1));
    if (me != 0)
        shmem_int_atomic_inc(&finished, 0);
    shmem_quiet();
}

int main(void)
{
    start();
    source = must(shmem_malloc(LARGE * sizeof *source));
    dest = must(shmem_malloc(7 * LARGE * sizeof *dest));
    RUN(transfers);
    RUN(collectives);
    RUN(crossed);
    RUN(split_phase);
    RUN(progress);
    /* Finalization completes what the program has left in flight. */
    static long left_over = 1;
    shmemx_request_t request;
    shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, &left_over, &left_over, 1, &request);
    shmem_finalize();
    CHECK(left_over == npes);
    return passed();
}
