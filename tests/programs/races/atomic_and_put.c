// Atomics on one word exclude each other, but not a put.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>

static long count;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_atomic_add(&count, 1, 2); // FAULT
    if (me == 1) {
#if FAULTY
        shmem_long_p(&count, 0, 2); // FAULT
#else
        shmem_long_atomic_set(&count, 0, 2);
#endif
    }
    shmem_finalize();
    return 0;
}
