// Every element of a pSync must be set, on every PE.
// kind: psync-uninitialized; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long source, dest, psync[SHMEM_BCAST_SYNC_SIZE];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    for (int i = 0; i < SHMEM_BCAST_SYNC_SIZE; i++)
        psync[i] = SHMEM_SYNC_VALUE;
#if FAULTY
    if (me == 1)
        psync[SHMEM_BCAST_SYNC_SIZE - 1] = -1;
#endif
    shmem_barrier_all();
    shmem_broadcast64(&dest, &source, 1, 0, 0, 0, 2, psync); // FAULT
    printf("PE %d has %ld\n", me, dest);
    shmem_finalize();
    return 0;
}
