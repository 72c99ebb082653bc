// A reduction orders every PE before every other, but completes no puts.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x, source, dest;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_p(&x, 1, 1); // FAULT
#if !FAULTY
    shmem_quiet();
#endif
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &dest, &source, 1);
    if (me == 1)
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    shmem_finalize();
    return 0;
}
