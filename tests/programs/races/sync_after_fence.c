// A fence orders puts but does not complete them, so a sync after it publishes nothing.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_p(&x, 1, 1); // FAULT
#if FAULTY
    shmem_fence();
#else
    shmem_quiet();
#endif
    shmem_team_sync(SHMEM_TEAM_WORLD);
    if (me == 1)
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    shmem_finalize();
    return 0;
}
