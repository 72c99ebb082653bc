// Barriers in a row may share a pSync, as long as their active set stays the same.
// kind: psync-reused; pes: 3; needs: oshrun --check
#include <shmem.h>

static long psync[SHMEM_BARRIER_SYNC_SIZE];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_barrier(0, 0, 3, psync);
#if FAULTY
    int size = 2;
#else
    int size = 3;
#endif
    if (me < size)
        shmem_barrier(0, 0, size, psync); // FAULT
    shmem_finalize();
    return 0;
}
