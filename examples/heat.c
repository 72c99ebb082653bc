/* Heat flow in a rectangular plate whose edges are held at zero.
 *
 *   oshrun -n 4 heat.c [ROWS [COLUMNS [STEPS]]]
 *
 * Each PE owns a band of rows. After every step it puts its first and last rows into its
 * neighbours' halos, with a signal, so the loop needs no barrier.
 *
 * The plate starts as one arch of a sine in each direction. That shape only fades, by a factor a
 * step that is known in closed form, so every cell can be checked to within rounding. */
#include <float.h>
#include <math.h>
#include <shmemx.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PI 3.14159265358979323846
#define RATE 0.2 /* diffusivity * time step / spacing^2, which is stable up to 0.25 */
#define TOLERANCE 1e-9
#define LARGEST_ARGUMENT 100000000L

static long rows = 512, columns = 512, steps = 1000;
static int me, npes;

/* Globals are symmetric, so other PEs can signal the counts of halos that have arrived. */
static struct {
    uint64_t from_above, from_below;
    long steps;
} progress;

/* Two bands of this many cells: the last step's heat, and room for the next. */
static double *bands;
static size_t cells;

/* How many rows a PE owns. With more PEs than rows, the last PEs own none. */
static long height_of(int pe) {
    return pe < 0 || pe >= npes ? 0 : rows / npes + (pe < rows % npes);
}

/* How many rows the PEs before this one own. */
static long rows_before(int pe) { return pe * (rows / npes) + (pe < rows % npes ? pe : rows % npes); }

/* A band's own cells are in rows 1 to height and columns 1 to `columns`. Around them is a border
 * that holds either the plate's edge or a halo: a copy of a neighbour's row. */
static double *row(double *band, long i) { return band + i * (columns + 2); }

static double initial_heat(long i, long j) {
    return sin(PI * (rows_before(me) + i) / (rows + 1)) * sin(PI * j / (columns + 1));
}

/* A neighbour can be one step ahead at most, and then it writes to the other of the two bands. */
static void exchange_halos(double *band, uint64_t count) {
    long height = height_of(me), above = height_of(me - 1), below = height_of(me + 1);
    if (height == 0) return;
    shmem_fence(); /* Otherwise this step's signal could overtake the last step's halo. */
    if (above)
        shmem_double_put_signal(row(band, above + 1), row(band, 1), columns + 2, &progress.from_below,
                                count, SHMEM_SIGNAL_SET, me - 1);
    if (below)
        shmem_double_put_signal(row(band, 0), row(band, height), columns + 2, &progress.from_above,
                                count, SHMEM_SIGNAL_SET, me + 1);
    if (above) shmem_signal_wait_until(&progress.from_above, SHMEM_CMP_GE, count);
    if (below) shmem_signal_wait_until(&progress.from_below, SHMEM_CMP_GE, count);
}

static void advance(double *next, double *now) {
    for (long i = 1, height = height_of(me); i <= height; i++) {
        const double *up = row(now, i - 1), *here = row(now, i), *down = row(now, i + 1);
        double *out = row(next, i);
        for (long j = 1; j <= columns; j++)
            out[j] = here[j] + RATE * (up[j] + down[j] + here[j - 1] + here[j + 1] - 4 * here[j]);
    }
}

/* What is left of the initial heat after all the steps. */
static double exact_fading(void) {
    double loss = 2 * RATE * (2 - cos(PI / (rows + 1)) - cos(PI / (columns + 1)));
    return pow(1 - loss, steps);
}

/* The largest difference from the exact solution, over all PEs. */
static double largest_error(double *band) {
    static double mine, largest;
    double fading = exact_fading();
    for (long i = 1; i <= height_of(me); i++)
        for (long j = 1; j <= columns; j++) {
            double error = fabs(row(band, i)[j] - fading * initial_heat(i, j));
            mine = isnan(error) ? INFINITY : fmax(mine, error);
        }
    shmem_double_max_reduce(SHMEM_TEAM_WORLD, &largest, &mine, 1);
    return largest;
}

static int read_arguments(int argc, char **argv) {
    long *values[] = {&rows, &columns, &steps};
    if (argc > 4) return 0;
    for (int a = 1; a < argc; a++) {
        char *end;
        long value = strtol(argv[a], &end, 10);
        if (*end || value < 1 || value > LARGEST_ARGUMENT) return 0;
        *values[a - 1] = value;
    }
    if (argc == 2) columns = rows;
    return 1;
}

static double seconds(void) {
    struct timespec t;
    timespec_get(&t, TIME_UTC);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static double *band_after(long step) { return bands + step % 2 * cells; }

static void simulate(void *error) {
    while (progress.steps < steps) {
        long step = ++progress.steps;
        exchange_halos(band_after(step - 1), step);
        advance(band_after(step), band_after(step - 1));
#ifdef RESILIENT
        if (step % 100 == 0) shmemx_checkpoint();
#endif
    }
    *(double *)error = largest_error(band_after(steps));
}

static int solve(void) {
    /* Every PE must ask for the same size, and PE 0 has the tallest band. */
    cells = (size_t)(height_of(0) + 2) * (columns + 2);
    bands = shmem_calloc(2 * cells, sizeof *bands);
    if (!bands) {
        if (me == 0) fprintf(stderr, "heat: no memory for %ld x %ld cells\n", rows, columns);
        return 1;
    }
    for (long i = 1; i <= height_of(me); i++)
        for (long j = 1; j <= columns; j++) row(bands, i)[j] = initial_heat(i, j);

    double start = seconds(), error;
#ifdef RESILIENT
    shmemx_protect("bands", bands, 2 * cells * sizeof *bands);
    shmemx_protect("progress", &progress, sizeof progress);
    shmemx_run_resilient(simulate, &error);
#else
    simulate(&error);
#endif
    double elapsed = seconds() - start;
    int correct = error <= TOLERANCE * exact_fading() + DBL_MIN;
    if (me == 0) {
        printf("%ld x %ld cells, %ld steps, %d PE%s: %.3f s\n", rows, columns, steps, npes,
               npes == 1 ? "" : "s", elapsed);
        printf("largest error against the exact solution %.1e: %s\n", error,
               correct ? "correct" : "WRONG");
    }
    shmem_free(bands);
    return !correct;
}

int main(int argc, char **argv) {
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    int status = 2;
    if (read_arguments(argc, argv))
        status = solve();
    else if (me == 0)
        fprintf(stderr, "usage: heat [ROWS [COLUMNS [STEPS]]], each from 1 to %ld\n", LARGEST_ARGUMENT);
    shmem_finalize();
    return status;
}
