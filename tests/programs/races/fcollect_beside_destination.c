// A put may go just past what an fcollect fills, but not into it.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>

static long source[2], dest[5];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
#if FAULTY
    int index = 3;
#else
    int index = 4;
#endif
    if (me == 0)
        shmem_long_p(&dest[index], 1, 1); // FAULT
    shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, source, 2); // FAULT
    shmem_finalize();
    return 0;
}
