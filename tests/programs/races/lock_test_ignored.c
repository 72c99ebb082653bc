// shmem_test_lock may fail. Here PE 0 holds the lock when PE 1 first tries.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>

static long lock, data;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_set_lock(&lock);
    shmem_barrier_all();
    int busy = me == 1 && shmem_test_lock(&lock);
    shmem_barrier_all();
#if !FAULTY
    while (busy)
        busy = shmem_test_lock(&lock);
#endif
    shmem_long_p(&data, me, 0); // FAULT
    if (!busy)
        shmem_clear_lock(&lock);
    shmem_finalize();
    return 0;
}
