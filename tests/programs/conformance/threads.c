/* SHMEM_THREAD_MULTIPLE. */
#include "check.h"
#include <pthread.h>

enum { THREADS = 3, ROUNDS = 40 };

struct task {
    pthread_t id;
    void (*body)(int thread);
    int thread;
    const char *activity;
};

static void *run_task(void *argument)
{
    const struct task *task = argument;
    DOING("thread %d of %.200s", task->thread, task->activity);
    task->body(task->thread);
    return NULL;
}

static void in_parallel(void (*body)(int thread))
{
    struct task tasks[THREADS];
    EACH(task, tasks) {
        *task = (struct task){.body = body, .thread = task - tasks, .activity = activity};
        CHECK(pthread_create(&task->id, NULL, run_task, task) == 0);
    }
    EACH(task, tasks)
        CHECK(pthread_join(task->id, NULL) == 0);
}

static shmem_ctx_t shared_context;
static shmem_team_t teams[THREADS];
static long counter, slots[THREADS][ROUNDS];

static void communicate(int thread)
{
    for (int round = 0; round < ROUNDS; round++) {
        shmem_ctx_t own;
        CHECK(shmem_team_create_ctx(teams[0], SHMEM_CTX_PRIVATE, &own) == 0);
        for (int i = 0; i < 10; i++) {
            shmem_long_atomic_inc(&counter, 0);
            shmem_ctx_long_atomic_inc(shared_context, &counter, 0);
            shmem_ctx_long_atomic_inc(own, &counter, npes - 1);
        }
        long value = hash(me, thread * ROUNDS + round) >> 1, back = 0;
        shmem_ctx_long_put_nbi(own, &slots[thread][round], &value, 1, npes - 1 - right);
        shmem_ctx_destroy(own);
        shmem_ctx_long_get_nbi(shared_context, &back, &slots[thread][round], 1, right);
        shmem_ctx_quiet(shared_context);
        CHECK(back == value);
    }
}

/* The main thread's quiet completes what the threads that it joined began. */
static void threads_share_contexts_and_own_others(void)
{
    CHECK(shmem_ctx_create(0, &shared_context) == 0);
    in_parallel(communicate);
    shmem_ctx_destroy(shared_context);
    shmem_barrier_all();
    CHECK(shmem_long_g(&counter, 0) == 30L * ROUNDS * THREADS * npes);
}

static void run_collectives(int thread)
{
    enum { LONG = 5000 };
    static long sources[THREADS][LONG], totals[THREADS][LONG], copies[THREADS][LONG];
    long *source = sources[thread], *total = totals[thread], *copy = copies[thread];
    shmem_team_t team = teams[thread];
    for (int round = 0; round < ROUNDS; round++) {
        int count = round % 10 == 9 ? LONG : round % 2 ? 1 : 40, root = round % npes;
        long base = 1000 * thread + round;
        for (int i = 0; i < count; i++)
            source[i] = base + i + shmem_team_my_pe(team);
        CHECK(shmem_long_sum_reduce(team, total, source, count) == 0);
        CHECK(shmem_long_broadcast(team, copy, source, count, root) == 0);
        for (int i = 0; i < count; i++)
            CHECK(total[i] == npes * (base + i) + npes * (npes - 1) / 2 &&
                  copy[i] == base + i + root);
        CHECK(shmem_team_sync(team) == 0);
    }
}

static void collectives_on_different_teams(void)
{
    in_parallel(run_collectives);
}

/* The threads of different PEs get to their splits in different orders. */
static void make_teams(int thread)
{
    static int sources[THREADS], gathered[THREADS][ROUNDS][MAX_PES];
    for (int round = 0; round < ROUNDS / 2; round++) {
        dawdle(hash(me, thread + round) % 100);
        shmem_team_t child = split(teams[thread], npes - 1, -1, npes);
        sources[thread] = 100 * thread + me;
        CHECK(shmem_int_fcollect(child, gathered[thread][round], &sources[thread], 1) == 0);
        for (int pe = 0; pe < npes; pe++)
            CHECK(gathered[thread][round][pe] == 100 * thread + pe);
        shmem_team_destroy(child);
    }
}

static void splits_of_different_teams(void)
{
    in_parallel(make_teams);
}

static void use_active_set(int thread)
{
    static long syncs[THREADS][2][SHMEM_SYNC_SIZE];
    static int64_t sources[THREADS], gathered[THREADS][2][MAX_PES];
    EACH(array, syncs[thread])
        EACH(word, *array)
            *word = SHMEM_SYNC_VALUE;
    CHECK(shmem_team_sync(teams[thread]) == 0);
    for (int round = 0; round < ROUNDS / 2; round++) {
        int64_t *dest = gathered[thread][round % 2], base = 10000 * thread + 100 * round;
        dawdle(hash(me, thread + round) % 100);
        sources[thread] = base + me;
        shmem_fcollect64(dest, &sources[thread], 1, 0, 0, npes, syncs[thread][round % 2]);
        for (int pe = 0; pe < npes; pe++)
            CHECK(dest[pe] == base + pe);
    }
}

/* Only their pSync arrays tell these collectives apart. */
static void collectives_on_one_active_set(void)
{
    in_parallel(use_active_set);
}

static long locked_counts[THREADS];

static void take_own_lock(int thread)
{
    static long locks[THREADS];
    for (int round = 0; round < ROUNDS; round++) {
        shmem_set_lock(&locks[thread]);
        shmem_long_p(&locked_counts[thread], shmem_long_g(&locked_counts[thread], 0) + 1, 0);
        shmem_clear_lock(&locks[thread]);
    }
}

static void different_locks(void)
{
    in_parallel(take_own_lock);
    shmem_barrier_all();
    EACH(count, locked_counts)
        CHECK(shmem_long_g(count, 0) == npes * ROUNDS);
}

/* A token visits every thread of every PE, while all the others are blocked. */
static void pass_token(int thread)
{
    static int laps[THREADS];
    bool leads = me == 0 && thread == 0;
    for (int lap = 1; lap <= 5; lap++) {
        if (!leads)
            shmem_int_wait_until(&laps[thread], SHMEM_CMP_EQ, lap);
        shmem_int_atomic_inc(&laps[(thread + 1) % THREADS], thread == THREADS - 1 ? right : me);
        if (leads)
            shmem_int_wait_until(&laps[thread], SHMEM_CMP_EQ, lap);
        CHECK(shmem_int_atomic_fetch(&laps[thread], me) >= lap);
    }
}

static void blocked_threads_stop_nobody(void)
{
    in_parallel(pass_token);
}

static int *allocated;

/* PE 0 joins the allocation only when its neighbour, whose own has begun, has answered it. */
static void allocate_or_answer(int thread)
{
    static int asked, answered;
    if (thread == me % THREADS) {
        if (me == 0) {
            dawdle(2000);
            shmem_int_atomic_set(&asked, 1, right);
            shmem_int_wait_until(&answered, SHMEM_CMP_EQ, 1);
        }
        allocated = must(shmem_calloc(1, sizeof *allocated));
    } else if (left == 0 && thread == (me + 1) % THREADS) {
        shmem_ctx_t ctx;
        shmem_int_wait_until(&asked, SHMEM_CMP_EQ, 1);
        CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0);
        shmem_ctx_int_atomic_set(ctx, &answered, 1, 0);
        shmem_ctx_destroy(ctx);
    }
}

static void any_thread_may_allocate(void)
{
    in_parallel(allocate_or_answer);
    shmem_int_p(allocated, me + 1, right);
    shmem_barrier_all();
    CHECK(*allocated == left + 1);
    shmem_free(allocated);
}

int main(void)
{
    int provided = -1;
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
    CHECK(provided == SHMEM_THREAD_MULTIPLE);
    find_neighbours();
    EACH(team, teams)
        *team = reversed_world();

    RUN(threads_share_contexts_and_own_others);
    RUN(collectives_on_different_teams);
    RUN(splits_of_different_teams);
    RUN(collectives_on_one_active_set);
    RUN(different_locks);
    RUN(blocked_threads_stop_nobody);
    RUN(any_thread_may_allocate);
    return finish();
}
