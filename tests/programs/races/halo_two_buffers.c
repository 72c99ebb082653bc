// One barrier a step is enough if the steps use two halos in turn.
// kind: race; pes: 4; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>

static double halos[2];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    double edge = me;
    for (int step = 0; step < 6; step++) {
#if FAULTY
        double *halo = &halos[0];
#else
        double *halo = &halos[step % 2];
#endif
        shmem_double_p(halo, edge, (me + 1) % shmem_n_pes()); // FAULT
        shmem_barrier_all();
        edge = (edge + *halo) / 2; // FAULT
    }
    printf("%g\n", edge);
    shmem_finalize();
    return 0;
}
