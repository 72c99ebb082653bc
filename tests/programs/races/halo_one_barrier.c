// A halo exchange needs a second barrier, or the next step's puts land in halos still being read.
// kind: race; pes: 4; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>

enum { CELLS = 8, STEPS = 5 };
static double left_halo, right_halo;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    int pes = shmem_n_pes();
    double cells[CELLS] = {me};
    for (int step = 0; step < STEPS; step++) {
        shmem_double_p(&left_halo, cells[CELLS - 1], (me + 1) % pes); // FAULT 1
        shmem_double_p(&right_halo, cells[0], (me + pes - 1) % pes);  // FAULT 2
        shmem_barrier_all();
        cells[0] = (cells[0] + left_halo) / 2;                  // FAULT 1
        cells[CELLS - 1] = (cells[CELLS - 1] + right_halo) / 2; // FAULT 2
#if !FAULTY
        shmem_barrier_all();
#endif
    }
    printf("%g\n", cells[0] + cells[CELLS - 1]);
    shmem_finalize();
    return 0;
}
