// On return from a collect, only the caller's own destination is complete.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long source[2], dest[3];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_long_collect(SHMEM_TEAM_WORLD, dest, source, me + 1); // FAULT
#if FAULTY
    int owner = 1;
#else
    int owner = 0;
#endif
    if (me == 0)
        printf("%ld\n", shmem_long_g(&dest[2], owner)); // FAULT
    shmem_finalize();
    return 0;
}
