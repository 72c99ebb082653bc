/* How much of a collective's cost its non-blocking form hides. Prints microseconds a step.
 *
 * A step is a collective and a fixed amount of arithmetic, of which the PEs take turns to have three
 * times as much as the others. The arithmetic alone is the floor, and the blocking form adds both
 * the collective and the wait for the busiest PE. */
#define _GNU_SOURCE
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { STEPS = 40, LARGE = 1 << 17, UNIT = 150000 };
enum form { NONE, BLOCKING, NON_BLOCKING };

static int me, npes;
static long *source, *dest;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static void compute(long iterations)
{
    unsigned long state = 1;
    for (long i = 0; i < iterations; i++) {
        state = state * 6364136223846793005u + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

/* A count of 0 stands for a barrier. */
static void collective(enum form form, size_t count, shmemx_request_t *request)
{
    if (form == BLOCKING && count == 0)
        shmem_barrier_all();
    else if (form == BLOCKING)
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, source, count);
    else if (form == NON_BLOCKING && count == 0)
        shmemx_barrier_all_nb(request);
    else if (form == NON_BLOCKING)
        shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, dest, source, count, request);
}

static void measure(const char *row, const char *column, enum form form, size_t count, long unit)
{
    shmemx_request_t request = SHMEMX_REQUEST_NULL;
    const int steps = unit ? STEPS : 5 * STEPS;
    double start = 0;
    for (int step = -2; step < steps; step++) {
        if (step == 0) {
            shmem_barrier_all();
            start = now();
        }
        collective(form, count, &request);
        compute((step + 2) % npes == me ? 3 * unit : unit);
        shmemx_request_wait(&request);
    }
    shmem_barrier_all();
    if (me == 0)
        printf("%s-%s %.3f\n", row, column, (now() - start) / steps);
}

int main(void)
{
    const struct {
        const char *name;
        size_t count;
    } rows[] = {{"barrier", 0}, {"sum-8", 1}, {"sum-1m", LARGE}};
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    source = shmem_calloc(LARGE, sizeof *source);
    dest = shmem_calloc(LARGE, sizeof *dest);
    for (size_t row = 0; row < sizeof rows / sizeof *rows; row++) {
        const char *name = rows[row].name;
        const size_t count = rows[row].count;
        measure(name, "latency", BLOCKING, count, 0);
        measure(name, "latency-nb", NON_BLOCKING, count, 0);
        measure(name, "floor", NONE, count, UNIT);
        measure(name, "blocking", BLOCKING, count, UNIT);
        measure(name, "overlapped", NON_BLOCKING, count, UNIT);
    }
    shmem_finalize();
}
