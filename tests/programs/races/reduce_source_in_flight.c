// A reduction reads a counter that another PE's atomic may still be changing.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long count, total;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_atomic_inc(&count, 1); // FAULT
#if !FAULTY
    shmem_barrier_all();
#endif
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &total, &count, 1); // FAULT
    printf("%ld\n", total);
    shmem_finalize();
    return 0;
}
