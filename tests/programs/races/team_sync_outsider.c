// The even and the odd PEs each sync in a team of their own, which orders nothing between the
// teams.
// kind: race; pes: 4; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_team_t row, column;
    shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, NULL, 0, &row, NULL, 0, &column);
    if (me == 0)
        shmem_long_p(&x, 1, 1); // FAULT
    shmem_quiet();
    shmem_team_sync(column);
#if FAULTY
    int reader = 3;
#else
    int reader = 2;
#endif
    if (me == reader)
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    shmem_finalize();
    return 0;
}
