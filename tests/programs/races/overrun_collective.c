// The destination of an fcollect needs room for every PE's part.
// kind: overrun; pes: 3; needs: oshrun --check
#include <shmem.h>

static long part[4];

int main(void) {
    shmem_init();
#if FAULTY
    long *all = shmem_malloc(sizeof part);
#else
    long *all = shmem_malloc(shmem_n_pes() * sizeof part);
#endif
    long *after = shmem_malloc(1024);
    shmem_long_fcollect(SHMEM_TEAM_WORLD, all, part, 4); // FAULT
    shmem_free(after);
    shmem_free(all);
    shmem_finalize();
    return 0;
}
