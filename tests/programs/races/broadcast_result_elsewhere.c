// When the root returns from a broadcast, the others may not have the result yet.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long source = 4, dest;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_long_broadcast(SHMEM_TEAM_WORLD, &dest, &source, 1, 0); // FAULT
#if !FAULTY
    shmem_sync_all();
#endif
    if (me == 0)
        printf("%ld\n", shmem_long_g(&dest, 1)); // FAULT
    shmem_finalize();
    return 0;
}
