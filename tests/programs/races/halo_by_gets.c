// A PE that publishes its edge for a neighbour to get must not change it until the get is over.
// kind: race; pes: 4; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>

static double edge;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    double value = me;
    for (int step = 0; step < 5; step++) {
        edge = value; // FAULT
        shmem_barrier_all();
        value += shmem_double_g(&edge, (me + 1) % shmem_n_pes()); // FAULT
#if !FAULTY
        shmem_sync_all();
#endif
    }
    printf("%g\n", value);
    shmem_finalize();
    return 0;
}
