// A scan orders lower PEs before higher ones, but PE 0 need wait for nobody.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x, source, dest;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
#if FAULTY
    int writer = 1;
#else
    int writer = 0;
#endif
    if (me == writer)
        shmem_long_p(&x, 1, 0); // FAULT
    shmem_quiet();
    shmem_long_sum_inscan(SHMEM_TEAM_WORLD, &dest, &source, 1);
    if (me != writer)
        printf("%ld\n", shmem_long_g(&x, 0)); // FAULT
    shmem_finalize();
    return 0;
}
