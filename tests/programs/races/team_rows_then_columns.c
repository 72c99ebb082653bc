// A sync of each row and then of each column orders opposite corners of a grid.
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
        shmem_long_p(&x, 1, 3); // FAULT
    shmem_quiet();
    shmem_team_sync(row);
#if FAULTY
    shmem_team_sync(row);
#else
    shmem_team_sync(column);
#endif
    if (me == 3)
        printf("%ld\n", shmem_long_g(&x, 3)); // FAULT
    shmem_finalize();
    return 0;
}
