/* Mistakes that take several PEs, and slow programs that only look like them. The last PE is the
 * odd one out. Each call that a message must name is on a line of its own. */
#define _DEFAULT_SOURCE
#include <pthread.h>
#include <shmem.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CASE(name) if (strcmp(argv[1], name) == 0)
#define MOST(name) if (!odd) CASE(name)
#define ODD(name) if (odd) CASE(name)

/* Several times as long as the detector needs. */
enum { SLOW_SECONDS = 2 };

static long flag, flags[3], lock, other_lock, in[4], out[1024], sync_array[SHMEM_SYNC_SIZE];

/* For two PEs. Runs of this length are sent before the PEs have compared their calls. */
enum { RUN = 4096 };
static long runs[2][2 * RUN];

/* So is an array of this length, which its receiver would then fetch. */
enum { LONG_RUN = 32768 };
static long long_runs[2][LONG_RUN];

static void release_all(void) {
    for (int pe = 0; pe < shmem_n_pes(); pe++) shmem_long_atomic_set(&flag, 1, pe);
}

static void *wait_for_flag(void *unused) {
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1); /* "in a thread" */
    return unused;
}

static void *sleep_then_release(void *unused) {
    sleep(SLOW_SECONDS);
    release_all();
    return unused;
}

static void *compute_then_release(void *unused) {
    for (time_t end = time(NULL) + SLOW_SECONDS + 1; time(NULL) < end;) continue;
    release_all();
    return unused;
}

static void on_alarm(int signal) {
    (void)signal;
    *(volatile long *)&flags[0] = 1;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    shmem_init();
    int me = shmem_my_pe(), n = shmem_n_pes(), odd = me == n - 1;
    long *a = shmem_malloc(64), *b = shmem_malloc(64);
    shmem_team_t world = SHMEM_TEAM_WORLD, team;
    pthread_t thread;

    CASE("sizes") shmem_malloc(odd ? 200 : 100);
    CASE("frees") shmem_free(odd ? a : b);
    CASE("roots") shmem_long_broadcast(world, out, in, 1, odd);
    CASE("counts") shmem_long_sum_reduce(world, out, out, odd ? 1024 : 1);
    CASE("two roots") shmem_long_broadcast(world, long_runs[0], long_runs[1], LONG_RUN, me);
    CASE("long counts") shmem_long_sum_reduce(world, long_runs[0], long_runs[1], LONG_RUN - odd);
    CASE("first differs") shmem_malloc(me == 0 ? 200 : 100);
    CASE("middle differs") shmem_malloc(me == n / 2 ? 200 : 100);
    CASE("triplets") shmem_team_split_strided(world, 0, 1, odd ? n : n - 1, NULL, 0, &team);
    MOST("operators") shmem_long_sum_reduce(world, out, in, 1);
    ODD("operators") shmem_long_min_reduce(world, out, in, 1);
    MOST("collectives") shmem_barrier_all();
    ODD("collectives") shmem_long_fcollect(world, out, in, 1);
    ODD("alltoall") shmem_long_alltoall(world, runs[0], runs[1], RUN);
    MOST("skipped malloc") shmem_malloc(8);
    ODD("exit") _exit(0);
    ODD("return") return 0;
    ODD("failure") exit(3);

    ODD("flag") shmem_long_wait_until(&flag, SHMEM_CMP_GE, 5);
    ODD("flags") shmem_long_wait_until_all(flags, 3, NULL, SHMEM_CMP_NE, 0);
    ODD("other set") shmem_barrier(0, 0, n, sync_array);
    CASE("joined") pthread_create(&thread, NULL, wait_for_flag, NULL), pthread_join(thread, NULL);
    CASE("locks") {
        if (odd || me == 0) shmem_set_lock(odd ? &lock : &other_lock);
        shmem_barrier_all();
        if (odd || me == 0) shmem_set_lock(odd ? &other_lock : &lock); /* "second lock" */
    }

    ODD("slow pe") sleep_then_release(NULL);
    ODD("sleeping thread") pthread_create(&thread, NULL, sleep_then_release, NULL);
    ODD("computing thread") pthread_create(&thread, NULL, compute_then_release, NULL);
    ODD("alarm") {
        signal(SIGALRM, on_alarm);
        alarm(SLOW_SECONDS);
        shmem_long_wait_until(&flags[0], SHMEM_CMP_EQ, 1);
    }
    ODD("interrupt") {
        struct itimerspec soon = {.it_value.tv_sec = SLOW_SECONDS};
        timer_t timer;
        signal(SIGINT, on_alarm);
        timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGINT}, &timer);
        timer_settime(timer, 0, &soon, NULL);
        shmem_long_wait_until(&flags[0], SHMEM_CMP_EQ, 1);
    }
    CASE("relay") {
        /* Every PE but one is always in a long wait. */
        for (long lap = 1; lap <= 3; lap++) {
            shmem_long_wait_until(&flag, SHMEM_CMP_EQ, me == 0 ? lap - 1 : lap);
            usleep(250000);
            shmem_long_atomic_set(&flag, lap, (me + 1) % n);
        }
    }
    if (strstr(argv[1], " thread")) {
        wait_for_flag(NULL);
        if (odd) pthread_join(thread, NULL);
    }

    shmem_barrier_all(); /* "closing" */
    shmem_finalize();
    return 0;
}
