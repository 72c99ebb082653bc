/* Multiplies matrices, and rebuilds a dead PE's blocks from a checksum, with no rollback.
 *
 *   oshrun -n 4 --kill 1@0.2 checksums.c [SIZE]
 *
 * Every PE has all of B, and a band of the rows of A and of C = A B. The last PE's band of A is minus
 * the sum of the others', so the bands of A add up to zero, and so do those of C after every step.
 * Any one band can therefore be had from the rest. The arithmetic is modulo 2^64, which is exact. */
#include <shmemx.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 256 };

static long size, step;
/* `bands` holds the band of A and then that of C. */
static uint64_t *bands, *b, *sums;
static int is_lost;

static void on_crash(int npes, int *pes) {
    (void)npes, (void)pes;
    shmemx_crash_handler_break(1);
}

static uint64_t input(long matrix, long index) { return (uint64_t)(matrix * 7919 + index) * 2654435761u % 1000; }

/* Adds the product of one column of A and one row of B. */
static void advance(void) {
    uint64_t *c = bands + ROWS * size;
    for (long i = 0; i < ROWS; i++) {
        uint64_t factor = bands[i * size + step];
        for (long j = 0, end = size; j < end; j++) c[i * end + j] += factor * b[step * end + j];
    }
    step++;
}

/* A replacement's memory is all zeros, so a sum over all PEs is one over the survivors. */
static void rebuild(void) {
    static long mine[2], all[2];
    mine[0] = is_lost, mine[1] = step;
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, all, mine, 2);
    shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, sums, bands, 2 * ROWS * size);
    if (is_lost) shmem_uint64_get(b, b, size * size, shmem_my_pe() == 0);
    if (shmemx_error) return;
    if (all[0] > 1) {
        if (shmem_my_pe() == 0) fprintf(stderr, "one checksum can't replace %ld bands\n", all[0]);
        shmem_barrier_all();
        shmem_global_exit(1);
    }
    if (is_lost) {
        for (long i = 0; i < 2 * ROWS * size; i++) bands[i] = -sums[i];
        step = all[1] / (shmem_n_pes() - 1);
        is_lost = 0;
    }
}

static void recover(void) {
    do {
        shmemx_ftreplace();
        rebuild();
    } while (shmemx_ft_barrier_all() > 0);
}

int main(int argc, char **argv) {
    shmemx_register_crash_handler(on_crash);
    shmem_init();
    int me = shmem_my_pe(), last = shmem_n_pes() - 1;
    size = argc > 1 ? atol(argv[1]) : 1500;
    bands = shmem_calloc(2 * ROWS * size, sizeof *bands);
    sums = shmem_malloc(2 * ROWS * size * sizeof *sums);
    b = shmem_malloc(size * size * sizeof *b);
    if (!bands || !sums || !b) return 1;

    is_lost = shmemx_pe_my_incarnation() > 1;
    if (is_lost) {
        recover();
    } else {
        for (long i = 0; i < size * size; i++) b[i] = input(-1, i);
        for (long i = 0; i < ROWS * size; i++)
            for (int pe = 0; pe < last; pe++)
                bands[i] += pe == me ? input(pe, i) : me == last ? -input(pe, i) : 0;
    }
    static uint64_t digest, total;
    for (int is_done = 0; !is_done;) {
        is_done = step == size;
        if (is_done) {
            digest = 0;
            for (long i = 0; me < last && i < ROWS * size; i++) digest += bands[ROWS * size + i] * (i + me + 1);
            shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, &total, &digest, 1);
        } else {
            advance();
        }
        if (shmemx_ft_barrier_all() > 0) recover(), is_done = 0;
    }
    if (me == 0) printf("digest of the product: %016llx\n", (unsigned long long)total);
    shmem_finalize();
    return 0;
}
