// Two pSyncs in turn are enough for fcollects, but the root of broadcasts can run further ahead.
// kind: psync-reused; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long source, dest[4][2], psync[2][SHMEM_SYNC_SIZE];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    for (int i = 0; i < 4; i++) {
#if FAULTY
        shmem_broadcast64(dest[i], &source, 1, 0, 0, 0, 2, psync[i % 2]); // FAULT
#else
        shmem_fcollect64(dest[i], &source, 1, 0, 0, 2, psync[i % 2]);
#endif
    }
    printf("PE %d has %ld\n", me, dest[3][0]);
    shmem_finalize();
    return 0;
}
