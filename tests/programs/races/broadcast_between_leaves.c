// A broadcast does not order two PEs that both receive it.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long x, source, dest;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
#if FAULTY
    int writer = 1;
#else
    int writer = 0;
#endif
    if (me == writer)
        shmem_long_p(&x, 1, 2); // FAULT
    shmem_quiet();
    shmem_long_broadcast(SHMEM_TEAM_WORLD, &dest, &source, 1, 0);
    if (me == 2) {
        usleep(20000);
        printf("%ld\n", shmem_long_g(&x, 2)); // FAULT
    }
    shmem_finalize();
    return 0;
}
