// Only the PE that holds a lock may clear it.
// kind: unlock-not-held; pes: 2; needs: oshrun --check
#include <shmem.h>

static long lock;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_set_lock(&lock);
    shmem_barrier_all();
#if FAULTY
    int clearer = 1;
#else
    int clearer = 0;
#endif
    if (me == clearer)
        shmem_clear_lock(&lock); // FAULT
    shmem_finalize();
    return 0;
}
