/* Times operations at every power of two of bytes, in plain OpenSHMEM 1.4.
 *
 *   oshrun -n 2 ./sweep LEAST_BYTES MOST_BYTES OPERATION...
 *
 * Prints "OPERATION:BYTES NANOSECONDS": the best of up to nine batches of about 0.5 ms, which
 * leaves out those that were interrupted. An alltoall's size is that of a PE's whole source.
 * Wrong data ends the job with status 1. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_BYTES = 1 << 30, BATCH_NS = 500 * 1000 };
/* A size that has taken this long gets no more than the least batches. */
enum { LEAST_BATCHES = 3, MOST_BATCHES = 9, ENOUGH_NS = 30 * 1000 * 1000 };

static int me, npes;
static long *source, *dest, *work, verdict, turn;
static long psync[2][SHMEM_SYNC_SIZE];

static long pattern(int pe, long i) { return ((long)pe << 32) + i + 1; }
static long *next_psync(void) { return psync[turn++ & 1]; }

/* Each operation comes with what it leaves in word i of this PE's dest. */

static void put(long words) {
    if (me != 0) return;
    shmem_long_put(dest, source, words, npes - 1);
    shmem_quiet();
}
static long after_put(long words, long i) { return me == npes - 1 && i < words ? pattern(0, i) : 0; }

static void get(long words) {
    if (me == 0) shmem_long_get(dest, source, words, npes - 1);
}
static long after_get(long words, long i) { return me == 0 && i < words ? pattern(npes - 1, i) : 0; }

/* Without the sync, a root could run ahead of the others. */
static void broadcast(long words) {
    shmem_broadcast64(dest, source, words, 0, 0, 0, npes, next_psync());
    shmem_sync_all();
}
static long after_broadcast(long words, long i) { return me != 0 && i < words ? pattern(0, i) : 0; }

static void reduce(long words) {
    shmem_long_sum_to_all(dest, source, (int)words, 0, 0, npes, work, next_psync());
}
static long after_reduce(long words, long i) {
    return i < words ? (pattern(0, i) + pattern(npes - 1, i)) * npes / 2 : 0;
}

static void alltoall(long words) {
    shmem_alltoall64(dest, source, words / npes, 0, 0, npes, next_psync());
}
static long after_alltoall(long words, long i) {
    long each = words / npes;
    return i < each * npes ? pattern((int)(i / each), me * each + i % each) : 0;
}

static const struct operation {
    const char *name;
    void (*run)(long words);
    long (*result)(long words, long i);
} operations[] = {
    {"put", put, after_put},
    {"get", get, after_get},
    {"broadcast", broadcast, after_broadcast},
    {"reduce", reduce, after_reduce},
    {"alltoall", alltoall, after_alltoall},
};

static long now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000L + t.tv_nsec;
}

/* Gives PE 0's time for n operations on every PE. Each is complete there when it returns. */
static long batch(const struct operation *operation, long words, long n) {
    shmem_barrier_all();
    long start = now();
    for (long i = 0; i < n; i++) operation->run(words);
    verdict = now() - start;
    shmem_barrier_all();
    return shmem_long_g(&verdict, 0);
}

static double best_time(const struct operation *operation, long words) {
    double best = batch(operation, words, 1);
    for (long batches = 0, spent = 0; batches < (spent < ENOUGH_NS ? MOST_BATCHES : LEAST_BATCHES);) {
        long n = BATCH_NS / best + 1, time = batch(operation, words, n);
        /* A shorter batch only shows how many operations the next one needs. */
        int counts = time >= BATCH_NS / 2;
        if (time < best * n) best = (time + 1.0) / n;
        batches = counts ? batches + 1 : 0;
        spent += time;
    }
    return best;
}

static void measure(const struct operation *operation, long words) {
    memset(dest, 0, (words + 1) * sizeof *dest);
    double time = best_time(operation, words);
    for (long i = 0; i <= words; i++)
        if (dest[i] != operation->result(words, i)) {
            fprintf(stderr, "PE %d: %s of %ld words moved wrong data\n", me, operation->name, words);
            shmem_global_exit(1);
        }
    shmem_barrier_all();
    if (me == 0) printf("%s:%ld %.2f\n", operation->name, words * 8, time);
    fflush(stdout);
}

static const struct operation *find(const char *name) {
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        if (strcmp(name, operations[i].name) == 0) return &operations[i];
    return NULL;
}

int main(int argc, char **argv) {
    for (int i = 0; i < SHMEM_SYNC_SIZE; i++) psync[0][i] = psync[1][i] = SHMEM_SYNC_VALUE;
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    long least = argc > 3 ? strtol(argv[1], NULL, 10) / 8 : 0;
    long most = argc > 3 ? strtol(argv[2], NULL, 10) / 8 : 0;
    int is_valid = npes > 1 && 0 < least && least <= most && most <= MOST_BYTES / 8;
    for (int a = 3; a < argc; a++) is_valid &= find(argv[a]) != NULL;
    if (!is_valid) {
        if (me == 0)
            fputs("usage: sweep LEAST_BYTES MOST_BYTES put|get|broadcast|reduce|alltoall...\n"
                  "with 2 PEs or more, and from 8 bytes to 1 GiB\n", stderr);
        shmem_finalize();
        return 2;
    }
    source = shmem_align(4096, most * sizeof *source);
    dest = shmem_align(4096, (most + 1) * sizeof *dest);
    work = shmem_align(4096, (most / 2 + 1 + SHMEM_REDUCE_MIN_WRKDATA_SIZE) * sizeof *work);
    if (!source || !dest || !work) {
        fputs("sweep: out of symmetric memory\n", stderr);
        shmem_global_exit(1);
    }
    for (long i = 0; i < most; i++) source[i] = pattern(me, i);
    for (int a = 3; a < argc; a++)
        for (long words = least; words <= most; words *= 2)
            if (find(argv[a])->run != alltoall || words >= npes) measure(find(argv[a]), words);
    shmem_finalize();
    return 0;
}
