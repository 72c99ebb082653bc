// Counts may differ from team to team, but not within one.
// kind: collective-mismatch; pes: 4; needs: oshrun --check
#include <shmem.h>

static long source[2], dest[2];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_team_t row, column;
    shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, NULL, 0, &row, NULL, 0, &column);
#if FAULTY
    size_t count = 1 + (me == 3);
#else
    size_t count = 1 + me % 2;
#endif
    shmem_long_sum_reduce(column, dest, source, count); // FAULT
    shmem_finalize();
    return 0;
}
