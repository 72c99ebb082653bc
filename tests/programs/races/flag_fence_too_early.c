// A fence covers only the puts before it.
// kind: unfenced-flag; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long first, second, flag;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_p(&first, 1, 1);
        shmem_fence();
        shmem_long_p(&second, 2, 1); // FAULT
#if !FAULTY
        shmem_fence();
#endif
        shmem_long_atomic_set(&flag, 1, 1);
    } else {
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
        printf("%ld\n", shmem_long_g(&first, 1));
        printf("%ld\n", shmem_long_g(&second, 1)); // FAULT
    }
    shmem_finalize();
    return 0;
}
