// shmem_signal_set carries no data, so it needs a fence like any flag.
// kind: unfenced-flag; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>

static long data;
static uint64_t arrived;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_p(&data, 42, 1); // FAULT
#if !FAULTY
        shmem_fence();
#endif
        shmem_signal_set(&arrived, 1, 1);
    } else {
        shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, 1);
        printf("%ld\n", shmem_long_g(&data, 1)); // FAULT
    }
    shmem_finalize();
    return 0;
}
