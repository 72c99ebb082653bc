// An alltoall orders the members of its team, and nobody else.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x, source[2], dest[2];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_team_t pair;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, 2, NULL, 0, &pair);
    if (me == 2)
        shmem_long_p(&x, 1, 1); // FAULT
    shmem_quiet();
    if (pair != SHMEM_TEAM_INVALID)
        shmem_long_alltoall(pair, dest, source, 1);
#if FAULTY
    int reader = 1;
#else
    int reader = 0;
#endif
    if (me == reader)
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    shmem_finalize();
    return 0;
}
