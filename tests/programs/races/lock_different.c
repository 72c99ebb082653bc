// Two PEs that hold different locks do not exclude each other. Clearing a lock completes puts.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>

static long locks[2], data;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
#if FAULTY
    long *lock = &locks[me];
#else
    long *lock = &locks[0];
#endif
    shmem_set_lock(lock);
    shmem_long_p(&data, me, 1); // FAULT
    shmem_clear_lock(lock);
    shmem_finalize();
    return 0;
}
