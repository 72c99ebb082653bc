// A fence orders non-blocking puts too, with no need for a quiet.
// kind: unfenced-flag; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long data, flag;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long value = 42;
    if (me == 0) {
        shmem_long_put_nbi(&data, &value, 1, 1); // FAULT
#if !FAULTY
        shmem_fence();
#endif
        shmem_long_atomic_inc(&flag, 1);
        shmem_quiet();
    } else {
        shmem_long_wait_until(&flag, SHMEM_CMP_GE, 1);
        printf("%ld\n", shmem_long_g(&data, 1)); // FAULT
    }
    shmem_finalize();
    return 0;
}
