// A strided alltoall leaves the gaps in its destination alone.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>

static long source[2], dest[4];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
#if FAULTY
    int index = 2;
#else
    int index = 1;
#endif
    if (me == 0)
        shmem_long_p(&dest[index], 1, 1); // FAULT
    shmem_long_alltoalls(SHMEM_TEAM_WORLD, dest, source, 2, 1, 1); // FAULT
    shmem_finalize();
    return 0;
}
