// Two puts from one PE to one word may arrive in either order without a fence.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_p(&x, 1, 1); // FAULT
#if !FAULTY
        shmem_fence();
#endif
        shmem_long_p(&x, 2, 1); // FAULT
    }
    shmem_finalize();
    return 0;
}
