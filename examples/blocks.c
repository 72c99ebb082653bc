/* A blocked matrix multiplication by publication, in which only a PE that crashes goes back.
 *
 *     oshrun -n 4 --recover local --kill 2@0.2 examples/blocks.c [ROUNDS [SIDE [PAUSE_US]]]
 *
 * Each round sets B to A times B. A PE has ROWS rows of blocks, each SIDE by SIDE. A block of B
 * travels once for every row that needs it, and is stored once. */
#define _DEFAULT_SOURCE
#include <shmemx.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ROWS = 2 };

static long side, cells, across;
static uint64_t digest, total_digest;
/* In the last round: the bytes that this PE stored, and those that it fetched from others. */
static size_t usage[2], total_usage[2];

static double *block(double *matrix, long row, long column) {
    return matrix + (row * across + column) * cells;
}

static void multiply_add(double *restrict c, const double *a, const double *b) {
    for (long i = 0; i < side; i++)
        for (long k = 0; k < side; k++)
            for (long j = 0; j < side; j++)
                c[i * side + j] += a[i * side + k] * b[k * side + j];
}

/* One row of blocks of the product. `fetched` has room for a column of blocks. */
static void multiply_row(double *c, double *a, double *fetched, long round) {
    const size_t bytes = cells * sizeof *c;
    memset(c, 0, across * bytes);
    for (long j = 0; j < across; j++) {
        for (long k = 0; k < across; k++) {
            shmemx_subscribe(shmemx_tag("B", round, k, j), block(fetched, 0, k), bytes);
            usage[1] += k / ROWS == shmem_my_pe() ? 0 : bytes;
        }
        for (long k = 0; k < across; k++) {
            shmemx_wait_delivery(shmemx_tag("B", round, k, j));
            multiply_add(block(c, 0, j), block(a, 0, k), block(fetched, 0, k));
        }
    }
}

int main(int argc, char **argv) {
    const long rounds = argc > 1 ? atol(argv[1]) : 20, pause = argc > 3 ? atol(argv[3]) : 0;
    side = argc > 2 ? atol(argv[2]) : 64;
    if (side < 1 || side > 4096) {
        fprintf(stderr, "SIDE is 1 to 4096\n");
        return 2;
    }
    shmem_init();
    const long me = shmem_my_pe();
    cells = side * side, across = ROWS * shmem_n_pes();
    const long mine = ROWS * across * cells;
    double *a = malloc((2 * mine + across * cells) * sizeof *a);
    if (!a)
        shmem_global_exit(1);
    double *b = a + mine, *fetched = b + mine;
    for (long cell = 0; cell < mine; cell++) {
        a[cell] = (cell * 7919 + me * 31) % 1009 / (504.0 * across * side);
        b[cell] = (cell * 104729 + me) % 1013;
    }

    long round = 0;
    shmemx_protect("round", &round, sizeof round);
    shmemx_protect("B", b, mine * sizeof *b);
    shmemx_protect("usage", usage, sizeof usage);
    shmemx_restore_local();

    while (round < rounds) {
        for (long i = 0; i < ROWS; i++)
            for (long j = 0; j < across; j++)
                shmemx_publish(shmemx_tag("B", round, me * ROWS + i, j), block(b, i, j),
                               cells * sizeof *b);
        /* The published copy is the old B, so the product may take its place. */
        usage[1] = 0;
        for (long i = 0; i < ROWS; i++)
            multiply_row(block(b, i, 0), block(a, i, 0), fetched, round);
        shmem_barrier_all();
        usage[0] = shmemx_stored_bytes();
        shmem_barrier_all();
        for (long i = 0; i < ROWS; i++)
            for (long j = 0; j < across; j++)
                shmemx_retire(shmemx_tag("B", round, me * ROWS + i, j));
        round++;
        shmemx_checkpoint_local();
        if (pause > 0)
            usleep(pause);
    }

    for (long cell = 0; cell < mine; cell++) {
        uint64_t bits;
        memcpy(&bits, &b[cell], sizeof bits);
        digest = (digest ^ bits) * 0x100000001b3 + me;
    }
    shmem_uint64_xor_reduce(SHMEM_TEAM_WORLD, &total_digest, &digest, 1);
    shmem_size_sum_reduce(SHMEM_TEAM_WORLD, total_usage, usage, 2);
    if (me == 0)
        printf("digest %016llx\nstored_bytes %zu\ndelivered_bytes %zu\n",
               (unsigned long long)total_digest, total_usage[0], total_usage[1]);
    free(a);
    shmem_finalize();
    return 0;
}
