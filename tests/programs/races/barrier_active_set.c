// A barrier over an active set orders only its members.
// kind: race; pes: 4; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x, psync[SHMEM_BARRIER_SYNC_SIZE];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_p(&x, 1, 1); // FAULT
#if FAULTY
    if (me < 2)
        shmem_barrier(0, 0, 2, psync);
#else
    if (me % 2 == 0)
        shmem_barrier(0, 1, 2, psync);
#endif
    if (me == 2)
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    shmem_finalize();
    return 0;
}
