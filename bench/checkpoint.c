/* How long a checkpoint of 256 MiB a PE pauses the program, beside a memcpy of the same memory that
 * all PEs make at once. The two alternate, and each figure is a median in milliseconds. */
#define _POSIX_C_SOURCE 200809L
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BYTES = 256 << 20, WARM_UP = 2, SAMPLES = 5 };

static char *data, *copy;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static int copy_memory(void)
{
    memcpy(copy, data, BYTES);
    shmem_barrier_all();
    return copy[BYTES - 1] != data[BYTES - 1];
}

static double time_of(int (*action)(void))
{
    shmem_barrier_all();
    double start = now();
    if (action() != 0)
        shmem_global_exit(1);
    return now() - start;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(const char *row, double *times)
{
    qsort(times + WARM_UP, SAMPLES, sizeof *times, ascending);
    if (shmem_my_pe() == 0)
        printf("%s %f\n", row, times[WARM_UP + SAMPLES / 2]);
}

int main(void)
{
    shmem_init();
    data = shmem_malloc(BYTES);
    copy = malloc(BYTES);
    if (!data || !copy)
        shmem_global_exit(1);
    shmemx_protect("data", data, BYTES);

    double copies[WARM_UP + SAMPLES], checkpoints[WARM_UP + SAMPLES], rollbacks[WARM_UP + SAMPLES];
    for (int round = 0; round < WARM_UP + SAMPLES; round++) {
        memset(data, round + 1, BYTES);
        copies[round] = time_of(copy_memory);
        checkpoints[round] = time_of(shmemx_checkpoint);
        rollbacks[round] = time_of(shmemx_rollback);
    }
    if (shmem_my_pe() == 0)
        printf("first %f\n", checkpoints[0]);
    report("memcpy", copies);
    report("checkpoint", checkpoints);
    report("rollback", rollbacks);
    shmem_finalize();
    return 0;
}
