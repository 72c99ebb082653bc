// A lock is cleared once for each time that it is set.
// kind: unlock-not-held; pes: 2; needs: oshrun --check
#include <shmem.h>

static long lock;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 1) {
        shmem_set_lock(&lock);
        shmem_clear_lock(&lock);
#if !FAULTY
        shmem_set_lock(&lock);
#endif
        shmem_clear_lock(&lock); // FAULT
    }
    shmem_finalize();
    return 0;
}
