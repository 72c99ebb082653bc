// What a non-blocking get fetches can be sent on after a quiet, but not after a fence.
// kind: pending-destination; pes: 3; needs: oshrun --check
#include <shmem.h>

static long original = 7, copy;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long buffer = 0;
    if (me == 0) {
        shmem_long_get_nbi(&buffer, &original, 1, 1); // FAULT
#if FAULTY
        shmem_fence();
#else
        shmem_quiet();
#endif
        shmem_long_put(&copy, &buffer, 1, 2); // FAULT
        shmem_quiet();
    }
    shmem_finalize();
    return 0;
}
