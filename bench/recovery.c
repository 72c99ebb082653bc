/* recovery: how long does a job take to recover from a killed PE? The twin of ulfm_recovery.c.
 *
 *   oshrun -n 4 ./recovery latency | shrink SEED | respawn SEED | resilient SEED
 *
 * All PEs loop on a checked reduction. SEED picks a victim and a moment 20 to 120 ms ahead, at which
 * a kernel timer sends it SIGKILL. Each figure counts from then, to the slowest survivor:
 *
 *   notice_ms   its reduction has been interrupted
 *   shrunk_ms   a checked reduction has completed on the shrunken job
 *   full_ms     the same, with the victim replaced
 *   resumed_ms  the same, in shmemx_run_resilient and so after a rollback
 */
#include <shmemx.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCHES = 21, CALLS_PER_BATCH = 2000 };

static double killed;
static int victim;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static void on_crash(int npes, int *pes) {
    (void)npes, (void)pes;
    shmemx_crash_handler_break(1);
}

/* Says whether no crash interrupted it. */
static int checked_reduction(void) {
    static int mine, sum;
    mine = shmem_my_pe() + 1;
    if (shmem_int_sum_reduce(SHMEM_TEAM_WORLD, &sum, &mine, 1) != 0) return 0;
    if (sum != shmem_n_pes() * (shmem_n_pes() + 1) / 2) shmem_global_exit(3);
    return 1;
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void measure_latency(void) {
    double batches[2][BATCHES];
    for (int b = 0; b < BATCHES; b++)
        for (int tolerant = 0; tolerant < 2; tolerant++) {
            shmem_barrier_all();
            double start = now();
            for (int i = 0; i < CALLS_PER_BATCH; i++) tolerant ? (void)shmemx_ft_barrier_all() : shmem_barrier_all();
            batches[tolerant][b] = (now() - start) / CALLS_PER_BATCH * 1e6;
        }
    for (int i = 0; i < 2; i++) qsort(batches[i], BATCHES, sizeof(double), ascending);
    if (shmem_my_pe() == 0)
        printf("RESULT barrier_us=%.4f agree_us=%.4f\n", batches[0][BATCHES / 2], batches[1][BATCHES / 2]);
}

static void reduce_until_the_kill(void) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = {(time_t)killed, (long)((killed - (double)(time_t)killed) * 1e9)}};
    timer_t timer;
    if (shmem_my_pe() == victim && (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
                                    timer_settime(timer, TIMER_ABSTIME, &when, NULL) != 0))
        shmem_global_exit(2);
    while (checked_reduction()) continue;
}

static void report(const char *name, double when) {
    static double mine, latest;
    mine = (when - killed) * 1e3;
    shmem_double_max_reduce(SHMEM_TEAM_WORLD, &latest, &mine, 1);
    if (shmem_my_pe() == 0) printf("RESULT %s=%.3f\n", name, latest);
}

static void body(void *entries) {
    if (++*(int *)entries == 1 && shmemx_pe_my_incarnation() == 1) reduce_until_the_kill();
    checked_reduction();
    report("resumed_ms", now());
}

static void measure_recovery(const char *mode, unsigned seed) {
    srand(seed);
    victim = rand() % shmem_n_pes();
    killed = now() + 0.020 + 0.100 * rand() / RAND_MAX;
    shmem_double_broadcast(SHMEM_TEAM_WORLD, &killed, &killed, 1, 0);
    if (strcmp(mode, "resilient") == 0) {
        shmemx_run_resilient(body, &(int){0});
        return;
    }
    double noticed = killed;
    if (shmemx_pe_my_incarnation() == 1) reduce_until_the_kill(), noticed = now();
    const int shrinks = strcmp(mode, "shrink") == 0;
    if ((shrinks ? shmemx_ftshrink() : shmemx_ftreplace()) != 0 || !checked_reduction()) shmem_global_exit(3);
    report(shrinks ? "shrunk_ms" : "full_ms", now());
    report("notice_ms", noticed);
}

int main(int argc, char **argv) {
    shmemx_register_crash_handler(on_crash);
    shmem_init();
    if (argc == 3)
        measure_recovery(argv[1], (unsigned)atoi(argv[2]));
    else
        measure_latency();
    shmem_finalize();
    return 0;
}
