/* Transposes a square matrix of doubles whose rows are spread over the PEs in bands.
 *
 * A PE transposes a strip of each square block of its band into a buffer, and puts the strip in one
 * piece. The block's new owner then copies it into the rows of its own band. */
#include "app.h"

/* The rows of a strip, and the side of a tile: a strip stays in the cache until it is put. */
enum { TILE = 32 };

static double *matrix, *transposed, *inbox, *strip;
static long side, order, pitch;

static double element(int repeat, long row, long column) { return row * order + column + repeat; }
static long lesser(long a, long b) { return a < b ? a : b; }

static void prepare(int repeat) {
    for (long row = 0; row < side; row++)
        for (long column = 0; column < order; column++)
            matrix[row * pitch + column] = element(repeat, me * side + row, column);
}

/* Turns `count` columns of the band, from `first`, into rows that are `stride` apart. */
static void transpose_strip(double *to, long stride, long first, long count) {
    for (long top = 0; top < side; top += TILE)
        for (long column = 0; column < count; column++)
            for (long row = top; row < lesser(top + TILE, side); row++)
                to[column * stride + row] = matrix[row * pitch + first + column];
}

static void run(int repeat) {
    (void)repeat;
    for (int step = 1; step <= npes; step++) {
        int pe = (me + step) % npes;
        for (long at = 0; at < side; at += TILE) {
            long count = lesser(TILE, side - at);
            if (pe == me) {
                transpose_strip(&transposed[at * pitch + me * side], pitch, me * side + at, count);
            } else {
                transpose_strip(strip, side, pe * side + at, count);
                shmem_double_put(&inbox[(me * side + at) * side], strip, count * side, pe);
            }
        }
    }
    shmem_barrier_all();
    for (int pe = 0; pe < npes; pe++)
        for (long row = 0; pe != me && row < side; row++)
            memcpy(&transposed[row * pitch + pe * side], &inbox[(pe * side + row) * side],
                   side * sizeof *inbox);
}

static void check(int repeat) {
    for (long row = 0; row < side; row++)
        for (long column = 0; column < order; column++)
            expect(transposed[row * pitch + column] == element(repeat, column, me * side + row),
                   "an element is wrong");
    prepare(repeat + 1);
}

int main(int argc, char **argv) {
    start_app("transpose", "[ORDER]");
    /* The order is rounded up to a multiple of the PEs. */
    side = (argument(argc, argv, 1, 2048, 1L << 20) + npes - 1) / npes;
    order = side * npes;
    /* Rows that are a power of two apart would compete for the same sets of the cache. */
    pitch = order + 8;
    matrix = private_array(side * pitch, sizeof *matrix);
    transposed = private_array(side * pitch, sizeof *transposed);
    strip = private_array(TILE * side, sizeof *strip);
    inbox = symmetric_array(side * order, sizeof *inbox);
    prepare(0);
    measure_app(run, check);
    return 0;
}
