// A PE may write its own source just before and just after a reduction, but not another PE's.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long source, dest;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    source = me;
    shmem_long_max_reduce(SHMEM_TEAM_WORLD, &dest, &source, 1); // FAULT
#if FAULTY
    if (me == 0)
        shmem_long_p(&source, 9, 1); // FAULT
#else
    source = 9;
#endif
    printf("%ld\n", dest);
    shmem_finalize();
    return 0;
}
