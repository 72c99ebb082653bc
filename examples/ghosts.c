/* A ghost exchange by tagged messages, in which only a PE that crashes goes back.
 *
 *     oshrun -n 4 --recover local --kill 2@0.2 examples/ghosts.c [STEPS [SIDE [PAUSE_US]]]
 *
 * Each PE has SIDE by SIDE cells of a torus. The result has the same bits whoever is killed. */
#define _DEFAULT_SOURCE
#include <shmemx.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static double heat, total_heat;
static uint64_t digest, total_digest;

/* Rows 0 and side + 1 are the ghosts. */
static void exchange(double *grid, long side, long step) {
    const int me = shmem_my_pe(), pes = shmem_n_pes();
    const int above = (me + pes - 1) % pes, below = (me + 1) % pes;
    const size_t bytes = side * sizeof *grid;
    shmemx_send(shmemx_tag("top", step, 0, 0), grid + side, bytes, above);
    shmemx_send(shmemx_tag("bottom", step, 0, 0), grid + side * side, bytes, below);
    shmemx_recv(shmemx_tag("bottom", step, 0, 0), grid, bytes, above);
    shmemx_recv(shmemx_tag("top", step, 0, 0), grid + (side + 1) * side, bytes, below);
}

static void relax(double *next, const double *grid, long side) {
    for (long row = side; row <= side * side; row += side)
        for (long x = 0; x < side; x++) {
            const double left = grid[row + (x ? x : side) - 1];
            const double right = grid[row + (x + 1 < side ? x + 1 : 0)];
            next[row + x] =
                0.2 * (grid[row + x] + left + right + grid[row - side + x] + grid[row + side + x]);
        }
}

int main(int argc, char **argv) {
    const long steps = argc > 1 ? atol(argv[1]) : 2000, side = argc > 2 ? atol(argv[2]) : 512;
    const long pause = argc > 3 ? atol(argv[3]) : 0;
    if (side < 1 || side > 16384) {
        fprintf(stderr, "SIDE is 1 to 16384\n");
        return 2;
    }
    shmem_init();
    const int me = shmem_my_pe();
    const size_t cells = (side + 2) * side, bytes = cells * sizeof(double);
    double *grid = shmem_malloc(bytes), *next = shmem_calloc(cells, sizeof *next);
    if (!grid || !next)
        shmem_global_exit(1);
    for (size_t cell = 0; cell < cells; cell++)
        grid[cell] = (cell * 7919 + me * 104729L) % 1000;

    long step = 0;
    shmemx_protect("step", &step, sizeof step);
    shmemx_protect("grid", grid, bytes);
    shmemx_restore_local();

    while (step < steps) {
        exchange(grid, side, step);
        relax(next, grid, side);
        double *const old = grid;
        grid = next, next = old;
        if (++step % 25 == 0) {
            /* A collective, which the log answers too: a source in proportion to the whole. */
            heat = grid[side];
            shmem_double_sum_reduce(SHMEM_TEAM_WORLD, &total_heat, &heat, 1);
            grid[side * side] += total_heat / shmem_n_pes();
        }
        /* Each PE keeps its own schedule. */
        if (step % (40 + 3 * (me % 8)) == 0) {
            shmemx_protect("grid", grid, bytes);
            shmemx_checkpoint_local();
        }
        if (pause > 0)
            usleep(pause);
    }

    for (long cell = side; cell < (side + 1) * side; cell++) {
        uint64_t bits;
        memcpy(&bits, &grid[cell], sizeof bits);
        digest = (digest ^ bits) * 0x100000001b3 + me;
    }
    shmem_uint64_xor_reduce(SHMEM_TEAM_WORLD, &total_digest, &digest, 1);
    if (me == 0)
        printf("digest %016llx\n", (unsigned long long)total_digest);
    shmem_finalize();
    return 0;
}
