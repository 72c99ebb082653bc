// PEs may give different counts to a collect, but not to an fcollect.
// kind: collective-mismatch; pes: 2; needs: oshrun --check
#include <shmem.h>

static long source[2], dest[4];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
#if FAULTY
    shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, source, me + 1); // FAULT
#else
    shmem_long_collect(SHMEM_TEAM_WORLD, dest, source, me + 1);
#endif
    shmem_finalize();
    return 0;
}
