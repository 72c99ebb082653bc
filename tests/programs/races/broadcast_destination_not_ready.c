// Every PE's destination must be ready before any PE calls a broadcast.
// kind: race; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>

static long source = 4, dest;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 1)
        dest = -1; // FAULT
#if !FAULTY
    shmem_sync_all();
#endif
    shmem_long_broadcast(SHMEM_TEAM_WORLD, &dest, &source, 1, 0); // FAULT
    printf("%ld\n", dest);
    shmem_finalize();
    return 0;
}
