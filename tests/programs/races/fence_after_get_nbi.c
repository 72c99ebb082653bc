// A fence does not order a put after a non-blocking get. A blocking get needs nothing.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long old = 0;
    if (me == 0) {
#if FAULTY
        shmem_long_get_nbi(&old, &x, 1, 1); // FAULT
        shmem_fence();
#else
        shmem_long_get(&old, &x, 1, 1);
#endif
        shmem_long_p(&x, 2, 1); // FAULT
        shmem_quiet();
        printf("%ld\n", old);
    }
    shmem_finalize();
    return 0;
}
