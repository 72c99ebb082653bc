// Each PE takes itself for the root of a broadcast.
// kind: collective-mismatch; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long source, dest;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
#if FAULTY
    int root = me;
#else
    int root = 1;
#endif
    shmem_long_broadcast(SHMEM_TEAM_WORLD, &dest, &source, 1, root); // FAULT
    printf("PE %d has %ld\n", me, dest);
    shmem_finalize();
    return 0;
}
