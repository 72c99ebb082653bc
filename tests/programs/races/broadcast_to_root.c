// A broadcast orders its root before the others, but not the others before the root.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x, source, dest;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_p(&x, 1, 1); // FAULT
    shmem_quiet();
#if FAULTY
    int root = 1;
#else
    int root = 0;
#endif
    shmem_long_broadcast(SHMEM_TEAM_WORLD, &dest, &source, 1, root);
    if (me == 1)
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    shmem_finalize();
    return 0;
}
