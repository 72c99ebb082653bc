/* Creating a group of the first 4 PEs, and collectives on a group of all beside the world's.
 * Prints nanoseconds. With -DMPI it times the creation of the same communicator. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MEMBERS = 4, BATCHES = 9 };

static int me;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(const char *row, double *times)
{
    qsort(times, BATCHES, sizeof *times, ascending);
    if (me == 0)
        printf("%s %.1f\n", row, times[BATCHES / 2]);
}

#define TIME(repeats, ...)                                                                         \
    ({                                                                                             \
        double start = now();                                                                      \
        for (int repeat = 0; repeat < (repeats); repeat++) {                                       \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        (now() - start) / (repeats);                                                               \
    })

#define ROW(row, repeats, ...)                                                                     \
    do {                                                                                           \
        double times[BATCHES];                                                                     \
        for (int batch = 0; batch < BATCHES; batch++)                                              \
            times[batch] = TIME(repeats, __VA_ARGS__);                                             \
        report(row, times);                                                                        \
    } while (0)

#ifdef MPI
#include <mpi.h>

int main(void)
{
    MPI_Comm comm;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    ROW("create", 5, MPI_Comm_split(MPI_COMM_WORLD, me < MEMBERS ? 0 : MPI_UNDEFINED, 0, &comm);
        if (me < MEMBERS) MPI_Comm_free(&comm));
    MPI_Finalize();
}

#else
#include <shmemx.h>

/* The two take turns, batch by batch, so that they meet the same machine. */
#define BESIDE_WORLD(row, repeats, on_group, on_world)                                             \
    do {                                                                                           \
        double times[2][BATCHES];                                                                  \
        for (int batch = 0; batch < BATCHES; batch++) {                                            \
            times[0][batch] = TIME(repeats, on_group);                                             \
            times[1][batch] = TIME(repeats, on_world);                                             \
        }                                                                                          \
        report(row "-group", times[0]);                                                            \
        report(row "-world", times[1]);                                                            \
    } while (0)

static void creation(void)
{
    shmemx_set_t *set;
    shmemx_group_t *group;
    /* The other PEs go to sleep in the last barrier meanwhile. */
    shmem_barrier_all();
    if (me < MEMBERS) {
        nanosleep(&(struct timespec){0, 20000000}, NULL);
        ROW("create", 300, shmemx_create_set_range(SHMEMX_SET_WORLD, 0, MEMBERS - 1, &set);
            shmemx_create_group_from_set(set, &group); shmemx_group_free(group); shmemx_set_free(set));
    }
}

static void collectives(int repeats)
{
    enum { LARGE = 1 << 15 };
    const shmem_team_t world = SHMEM_TEAM_WORLD;
    int64_t *source = shmem_calloc(LARGE, 8), *dest = shmem_calloc(LARGE, 8);
    shmemx_group_t *group;
    shmemx_create_group_from_set(SHMEMX_SET_WORLD, &group);
    const shmem_team_t team = shmemx_group_team(group);
    BESIDE_WORLD("barrier", repeats, shmemx_group_barrier(group), shmem_barrier_all());
    BESIDE_WORLD("broadcast", repeats, shmemx_group_broadcast64(dest, source, 4, 0, group),
                 shmem_int64_broadcast(world, dest, source, 4, 0));
    BESIDE_WORLD("alltoall", repeats, shmemx_group_alltoall64(dest, source, 4, group),
                 shmem_int64_alltoall(world, dest, source, 4));
    BESIDE_WORLD("sum-256k", repeats / 50, shmem_int64_sum_reduce(team, dest, source, LARGE),
                 shmem_int64_sum_reduce(world, dest, source, LARGE));
}

int main(int argc, char **argv)
{
    shmem_init();
    me = shmem_my_pe();
    if (argc > 1)
        collectives(atoi(argv[1]));
    else
        creation();
    shmem_finalize();
}
#endif
