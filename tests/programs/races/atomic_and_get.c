// A counter that atomics are changing must be read with an atomic.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long count;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_atomic_fetch_inc(&count, 0); // FAULT
    } else {
#if FAULTY
        printf("%ld\n", shmem_long_g(&count, 0)); // FAULT
#else
        printf("%ld\n", shmem_long_atomic_fetch(&count, 0));
#endif
    }
    shmem_finalize();
    return 0;
}
