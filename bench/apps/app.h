/* What the applications share. They use OpenSHMEM 1.4 only, so that they build on Open MPI too.
 *
 * Each prints "NAME MICROSECONDS", the median time of its repeats, once its result has passed a
 * check that does not communicate the way the timed part does. A wrong result gives status 1. */
#ifndef APP_H
#define APP_H

#include <errno.h>
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* One more comes first and is not counted: it touches the pages and opens the connections. */
enum { REPEATS = 3 };

static int me, npes;
static const char *app_name, *app_usage;

static inline void start_app(const char *name, const char *usage) {
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    app_name = name;
    app_usage = usage;
}

static inline void fail(const char *why) {
    fprintf(stderr, "%s: PE %d: %s\n", app_name, me, why);
    shmem_global_exit(1);
    exit(1);
}

static inline void expect(int holds, const char *otherwise) {
    if (!holds) fail(otherwise);
}

/* Collective. The argument at `index`, from 1 to `most`, or `usual` if there is none. */
static inline long argument(int argc, char **argv, int index, long usual, long most) {
    if (index >= argc) return usual;
    char *end;
    errno = 0;
    long value = strtol(argv[index], &end, 10);
    if (errno == 0 && *end == '\0' && value >= 1 && value <= most) return value;
    if (me == 0) {
        fprintf(stderr, "%s: '%s' is not a number from 1 to %ld\n", app_name, argv[index], most);
        fprintf(stderr, "usage: %s %s\n", app_name, app_usage);
    }
    shmem_finalize();
    exit(2);
}

static inline void *private_array(size_t count, size_t size) {
    void *array = calloc(count + 1, size);
    expect(array != NULL, "out of memory");
    return array;
}

static inline void *symmetric_array(size_t count, size_t size) {
    void *array = shmem_calloc(count, size);
    expect(array != NULL, "out of symmetric memory");
    return array;
}

/* SplitMix64's output for a position in its sequence, so any PE can replay any other's numbers. */
static inline uint64_t random_at(uint64_t position) {
    uint64_t x = (position + 1) * 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

/* Collective. Consecutive calls alternate their buffers, and so need no barrier between them. */
static inline long sum_over_pes(long value) {
    static long psync[2][SHMEM_REDUCE_SYNC_SIZE], work[2][SHMEM_REDUCE_MIN_WRKDATA_SIZE];
    static long part[2], sum[2], calls;
    if (calls == 0) {
        for (int i = 0; i < SHMEM_REDUCE_SYNC_SIZE; i++) psync[0][i] = psync[1][i] = SHMEM_SYNC_VALUE;
        shmem_barrier_all();
    }
    int turn = calls++ & 1;
    part[turn] = value;
    shmem_long_sum_to_all(&sum[turn], &part[turn], 1, 0, 0, npes, work[turn], psync[turn]);
    return sum[turn];
}

static inline double microseconds(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

static inline int by_time(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Times `run` and then checks it, for each repeat. Then reports, and ends the library. */
static inline void measure_app(void (*run)(int repeat), void (*check)(int repeat)) {
    double times[REPEATS + 1];
    for (int repeat = 0; repeat <= REPEATS; repeat++) {
        shmem_barrier_all();
        double start = microseconds();
        run(repeat);
        shmem_barrier_all();
        times[repeat] = microseconds() - start;
        check(repeat);
    }
    shmem_barrier_all();
    qsort(times + 1, REPEATS, sizeof *times, by_time);
    if (me == 0) printf("%s %.1f\n", app_name, times[1 + REPEATS / 2]);
    fflush(stdout);
    shmem_finalize();
}

#endif
