/* Solves a dense linear system by Jacobi's method. After a crash the survivors share out the rows
 * again and repeat one iteration, so the result does not depend on who is left.
 *
 *   oshrun -n 4 --kill 1@0.2 --kill 3@0.4 shrinking.c [ITERATIONS]
 */
#include <math.h>
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };

static double x[N], next[N], mine[N];

static void on_crash(int npes, int *pes) {
    (void)npes, (void)pes;
    shmemx_crash_handler_break(1);
}

/* Any PE can work out any row. The diagonal dominates, so the method converges. */
static double a(int i, int j) { return i == j ? 16 : 1.0 / (1 + abs(i - j)); }

static double solution(int i) { return 1 + i % 7; }

static double improved(int i) {
    double rest = 0, b = 0;
    for (int j = 0; j < N; j++) {
        b += a(i, j) * solution(j);
        if (j != i) rest += a(i, j) * x[j];
    }
    return (b - rest) / a(i, i);
}

int main(int argc, char **argv) {
    shmemx_register_crash_handler(on_crash);
    shmem_init();
    for (long left = argc > 1 ? atol(argv[1]) : 1000; left > 0;) {
        int first = N * shmem_my_pe() / shmem_n_pes(), end = N * (shmem_my_pe() + 1) / shmem_n_pes();
        for (int i = first; i < end; i++) mine[i - first] = improved(i);
        shmem_double_collect(SHMEM_TEAM_WORLD, next, mine, end - first);

        /* A crash may have spoilt the collect on some PEs only, so all must decide alike. A crash
         * that is reported later finds `next` complete, and the barrier says so next time. */
        int is_spoilt = shmemx_ft_barrier_all() > 0;
        if (is_spoilt) {
            shmemx_ftshrink();
        } else {
            memcpy(x, next, sizeof x);
            left--;
        }
    }
    double error = 0;
    for (int i = 0; i < N; i++) error = fmax(error, fabs(x[i] - solution(i)));
    if (shmem_my_pe() == 0) printf("largest error %.3e, on %d PEs\n", error, shmem_n_pes());
    shmem_finalize();
    return 0;
}
