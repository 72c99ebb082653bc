// A put that resets a counter must be fenced from the atomic that follows it.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>

static long count;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_p(&count, 10, 1); // FAULT
#if !FAULTY
        shmem_fence();
#endif
        shmem_long_atomic_add(&count, 5, 1); // FAULT
    }
    shmem_finalize();
    return 0;
}
