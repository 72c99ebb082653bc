// The owner of a counter must use atomics too.
// kind: race; pes: 2; needs: oshcc --check
#include <shmem.h>

static long count;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_atomic_inc(&count, 1); // FAULT
    } else {
#if FAULTY
        count = 5; // FAULT
#else
        shmem_long_atomic_set(&count, 5, 1);
#endif
    }
    shmem_finalize();
    return 0;
}
