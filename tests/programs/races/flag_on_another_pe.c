// A fence orders puts to one PE. With the data on one PE and the flag on another, it takes a quiet.
// kind: unfenced-flag; pes: 3; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long data, flag;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_p(&data, 42, 2); // FAULT
#if FAULTY
        shmem_fence();
#else
        shmem_quiet();
#endif
        shmem_long_atomic_set(&flag, 1, 1);
    } else if (me == 1) {
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
        printf("%ld\n", shmem_long_g(&data, 2)); // FAULT
    }
    shmem_finalize();
    return 0;
}
