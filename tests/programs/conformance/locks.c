/* Distributed locks. */
#include "check.h"
#include <sched.h>

enum { ROUNDS = 100 };

static long global_lock, *heap_locks;

/* The update is not atomic, and only the release completes it. */
static void increment(long *counter, int owner, bool slowly)
{
    long value = shmem_long_g(counter, owner);
    if (slowly)
        sched_yield();
    shmem_long_p(counter, value + 1, owner);
}

static void locks_exclude(void)
{
    long *locks[] = {&global_lock, heap_locks};
    static long counters[LENGTH(locks)];
    EACH(lock, locks) {
        long *counter = &counters[lock - locks];
        for (int round = 0; round < ROUNDS; round++) {
            if (hash(me, round) % 3 || shmem_test_lock(*lock) != 0)
                shmem_set_lock(*lock);
            increment(counter, npes - 1, round % 8 == 0);
            shmem_clear_lock(*lock);
        }
        shmem_barrier_all();
        CHECK(shmem_long_g(counter, npes - 1) == npes * ROUNDS);
    }
}

static void test_lock_never_waits(void)
{
    for (int holder = 0; holder < npes; holder++) {
        if (me == holder)
            CHECK(shmem_test_lock(&global_lock) == 0);
        shmem_barrier_all();
        if (me != holder)
            CHECK(shmem_test_lock(&global_lock) == 1);
        shmem_barrier_all();
        if (me == holder)
            shmem_clear_lock(&global_lock);
        shmem_barrier_all();
    }
}

static void one_of_many_testers_wins(void)
{
    static int winners[20];
    EACH(count, winners) {
        bool won = shmem_test_lock(heap_locks) == 0;
        shmem_int_atomic_add(count, won, 0);
        shmem_barrier_all();
        CHECK(shmem_int_atomic_fetch(count, 0) == 1);
        if (won)
            shmem_clear_lock(heap_locks);
        shmem_barrier_all();
    }
}

enum { LOCKS = 300 };

/* Adjacent locks are distinct, and a PE may hold many and release them in any order. */
static void locks_are_independent(void)
{
    for (int i = me; i < LOCKS; i += npes)
        shmem_set_lock(&heap_locks[i]);
    shmem_barrier_all();
    for (int i = right; i < LOCKS && npes > 1; i += npes)
        CHECK(shmem_test_lock(&heap_locks[i]) == 1);
    shmem_barrier_all();
    for (int i = me; i < LOCKS; i += npes)
        shmem_clear_lock(&heap_locks[i]);
    shmem_barrier_all();

    static long counters[4];
    for (int round = 0; round < ROUNDS; round++) {
        int first = (me + round) % 2, second = 2 + round % 2;
        shmem_set_lock(&heap_locks[first]);
        shmem_set_lock(&heap_locks[second]);
        increment(&counters[first], 0, false);
        shmem_clear_lock(&heap_locks[first]);
        increment(&counters[second], 0, false);
        shmem_clear_lock(&heap_locks[second]);
    }
    shmem_barrier_all();
    EACH(counter, counters)
        CHECK(shmem_long_g(counter, 0) == npes * ROUNDS / 2);
}

/* The PEs queue behind a holder, `gap` microseconds apart, and the holder asks again as soon as it
 * has let go. Returns whether all were served in that order. */
static bool served_in_order(int holder, int direction, long gap)
{
    static int my_turn, served, misplaced, all_misplaced;
    int place = (npes + direction * (me - holder)) % npes;
    my_turn = served = 0;
    if (me == holder)
        shmem_set_lock(&global_lock);
    shmem_barrier_all();

    int next = (me + npes + direction) % npes;
    if (me == holder)
        shmem_int_atomic_set(&my_turn, 1, next);
    shmem_int_wait_until(&my_turn, SHMEM_CMP_EQ, 1);
    dawdle(gap);
    if (me == holder) {
        shmem_clear_lock(&global_lock);
        place = npes;
    } else {
        shmem_int_atomic_set(&my_turn, 1, next);
        shmem_quiet();
    }
    shmem_set_lock(&global_lock);
    misplaced = shmem_int_atomic_fetch_inc(&served, 0) != place - 1;
    shmem_clear_lock(&global_lock);

    shmem_barrier_all();
    CHECK(shmem_int_max_reduce(SHMEM_TEAM_WORLD, &all_misplaced, &misplaced, 1) == 0);
    return !all_misplaced;
}

/* No PE can see that another has joined the queue, and on a busy machine one may be slower than
 * the gap. So the gap grows until it suffices, which it never does for an unfair lock. */
static void first_come_first_served(void)
{
    for (long gap = 2000;; gap *= 4) {
        CHECK(gap < 1000000);
        if (served_in_order(0, 1, gap) && served_in_order(npes / 2, -1, gap))
            return;
    }
}

int main(void)
{
    start();
    heap_locks = must(shmem_calloc(LOCKS, sizeof *heap_locks));

    RUN(locks_exclude);
    RUN(test_lock_never_waits);
    RUN(one_of_many_testers_wins);
    RUN(locks_are_independent);
    RUN(first_come_first_served);
    return finish();
}
