/* Tagged messages beside MPI_Send and MPI_Recv (with -DWITH_MPI). It prints "ROW NUMBER" lines.
 *
 *     speed          two PEs: half a round trip and a stream, in microseconds a message
 *     ghosts         two or more: microseconds a step, for 512 by 512 doubles each
 *     local, global  the same with PE 1 killed late in an interval: the steps that are repeated */
#define _DEFAULT_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef WITH_MPI
#include <mpi.h>
#define SEND(name, n, buffer, bytes, pe) MPI_Send(buffer, bytes, MPI_BYTE, pe, *name, MPI_COMM_WORLD)
#define RECV(name, n, buffer, bytes, pe)                                                           \
    MPI_Recv(buffer, bytes, MPI_BYTE, pe, *name, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
#else
#include <shmemx.h>
#define SEND(name, n, buffer, bytes, pe) shmemx_send(shmemx_tag(name, n, 0, 0), buffer, bytes, pe)
#define RECV(name, n, buffer, bytes, pe) shmemx_recv(shmemx_tag(name, n, 0, 0), buffer, bytes, pe)
#endif

enum { SIDE = 512, INTERVAL = 100, STEPS = 400, FATAL_STEP = 290, WINDOW = 16, BATCHES = 25 };

static int me, pes;
static long serial, step, executed;
static double grids[2][SIDE + 2][SIDE];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times, int count) {
    qsort(times, count, sizeof *times, compare);
    return times[count / 2];
}

/* The median of batches of so many rounds, after two that warm up. */
static void measure(const char *row, size_t bytes, int window, long rounds) {
    char *buffer = memset(malloc(bytes), 1, bytes);
    double times[2 + BATCHES];
    for (int batch = 0; batch < 2 + BATCHES; batch++) {
        const double start = now();
        for (long round = 0; round < rounds; round++) {
            for (int n = 0; n < window; n++, serial++)
                me ? RECV("ping", serial, buffer, bytes, 0)
                   : SEND("ping", serial, buffer, bytes, 1);
            const size_t back = window > 1 ? 1 : bytes;
            me ? SEND("back", serial, buffer, back, 0) : RECV("back", serial, buffer, back, 1);
        }
        times[batch] = (now() - start) / rounds / (window > 1 ? window : 2);
    }
    if (me == 0)
        printf("%s %f\n", row, median(times + 2, BATCHES));
    free(buffer);
}

static void advance(void) {
    double(*grid)[SIDE] = grids[step % 2], (*next)[SIDE] = grids[1 - step % 2];
    const int above = (me + pes - 1) % pes, below = (me + 1) % pes;
    /* Even PEs send first, since MPI_Send may wait for its receive. */
    for (int turn = 0; turn < 2; turn++)
        if (turn == me % 2) {
            SEND("top", step, grid[1], sizeof *grid, above);
            SEND("bottom", step, grid[SIDE], sizeof *grid, below);
        } else {
            RECV("top", step, grid[SIDE + 1], sizeof *grid, below);
            RECV("bottom", step, grid[0], sizeof *grid, above);
        }
    for (int y = 1; y <= SIDE; y++)
        for (int x = 1; x < SIDE - 1; x++)
            next[y][x] = 0.25 * (grid[y - 1][x] + grid[y + 1][x] + grid[y][x - 1] + grid[y][x + 1]);
    step++, executed++;
}

#ifndef WITH_MPI
static void survive(void *is_local) {
    while (step < STEPS) {
        advance();
        if (me == 1 && step == FATAL_STEP && shmemx_pe_my_incarnation() == 1) {
            printf("executed 1 %ld\n", executed);
            raise(SIGKILL);
        }
        if (step % INTERVAL == 0)
            is_local ? shmemx_checkpoint_local() : shmemx_checkpoint();
    }
}
#endif

int main(int argc, char **argv) {
    const char *mode = argv[argc - 1];
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me), MPI_Comm_size(MPI_COMM_WORLD, &pes);
#else
    shmem_init();
    me = shmem_my_pe(), pes = shmem_n_pes();
    shmemx_protect("step", &step, sizeof step);
    shmemx_protect("grid", grids[0], sizeof grids[0]);
#endif
    for (long cell = 0; cell < (SIDE + 2) * SIDE; cell++)
        grids[0][cell / SIDE][cell % SIDE] = grids[1][cell / SIDE][cell % SIDE] = 1 + cell % 97;
    if (!strcmp(mode, "speed")) {
        measure("pingpong_8", 8, 1, 200);
        measure("pingpong_4K", 4 << 10, 1, 100);
        measure("pingpong_1M", 1 << 20, 1, 4);
        measure("stream_64K", 64 << 10, WINDOW, 2);
        measure("stream_1M", 1 << 20, WINDOW, 1);
    }
#ifndef WITH_MPI
    shmemx_restore_local();
    if (!strcmp(mode, "local") || !strcmp(mode, "global")) {
        *mode == 'l' ? survive(&step) : (void)shmemx_run_resilient(survive, NULL);
        printf("executed %d %ld\n", me, executed);
    }
#endif
    if (!strcmp(mode, "ghosts")) {
        /* A batch is a whole interval, so that it holds all the costs of a log that grows. */
        double steps[BATCHES], checkpoints[BATCHES];
        for (int batch = 0; batch < BATCHES; batch++) {
            const double start = now();
            for (int n = 0; n < INTERVAL; n++)
                advance();
            const double middle = now();
#ifndef WITH_MPI
            shmemx_checkpoint_local();
            shmem_barrier_all();
#endif
            steps[batch] = (middle - start) / INTERVAL, checkpoints[batch] = now() - middle;
        }
        if (me == 0)
            printf("ghost_step %f\ncheckpoint %f\n", median(steps, BATCHES),
                   median(checkpoints, BATCHES));
    }
#ifdef WITH_MPI
    MPI_Finalize();
#else
    shmem_finalize();
#endif
    return 0;
}
