// One PE gathers while the other exchanges.
// kind: collective-mismatch; pes: 2; needs: oshrun --check
#include <shmem.h>

static long source[2], dest[2];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, source, 1); // FAULT
    } else {
#if FAULTY
        shmem_long_alltoall(SHMEM_TEAM_WORLD, dest, source, 1); // FAULT
#else
        shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, source, 1);
#endif
    }
    shmem_finalize();
    return 0;
}
