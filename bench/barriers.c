/* Prints "barrier NANOSECONDS": the median of five batches of at least 20 ms. It allocates nothing,
 * so it suits jobs of any size. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCHES = 5, BATCH_NS = 20 * 1000 * 1000 };

static long now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000L + t.tv_nsec;
}

/* Gives the longest that any PE took for n barriers. */
static long batch(long n) {
    static long mine, longest;
    shmem_barrier_all();
    long start = now();
    for (long i = 0; i < n; i++) shmem_barrier_all();
    mine = now() - start;
    shmem_long_max_reduce(SHMEM_TEAM_WORLD, &longest, &mine, 1);
    return longest;
}

static int by_value(const void *a, const void *b) {
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(void) {
    long n = 8, times[BATCHES];
    shmem_init();
    while (batch(n) < BATCH_NS) n *= 2;
    for (int i = 0; i < BATCHES; i++) times[i] = batch(n);
    qsort(times, BATCHES, sizeof *times, by_value);
    if (shmem_my_pe() == 0) printf("barrier %.1f\n", (double)times[BATCHES / 2] / n);
    shmem_finalize();
    return 0;
}
