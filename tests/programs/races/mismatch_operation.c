// One PE sums while the other takes a minimum. Calls from different lines may match.
// kind: collective-mismatch; pes: 2; needs: oshrun --check
#include <shmem.h>

static long source, dest;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &dest, &source, 1); // FAULT
    } else {
#if FAULTY
        shmem_long_min_reduce(SHMEM_TEAM_WORLD, &dest, &source, 1); // FAULT
#else
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &dest, &source, 1);
#endif
    }
    shmem_finalize();
    return 0;
}
