// A pSync from the heap holds whatever was there, until the program sets it.
// kind: psync-uninitialized; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long *psync = shmem_malloc(SHMEM_BARRIER_SYNC_SIZE * sizeof *psync);
    for (int i = 0; i < SHMEM_BARRIER_SYNC_SIZE; i++) {
#if FAULTY
        psync[i] = 1000 + me; // What an earlier owner of the block left.
#else
        psync[i] = SHMEM_SYNC_VALUE;
#endif
    }
    shmem_barrier_all();
    shmem_barrier(0, 0, 2, psync); // FAULT
    printf("PE %d is through\n", me);
    shmem_free(psync);
    shmem_finalize();
    return 0;
}
