// A signal vouches for its own data, and for an earlier put only after a fence.
// kind: unfenced-flag; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>

static long header, body;
static uint64_t arrived;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        long value = 2;
        shmem_long_p(&header, 1, 1); // FAULT
#if !FAULTY
        shmem_fence();
#endif
        shmem_long_put_signal(&body, &value, 1, &arrived, 1, SHMEM_SIGNAL_SET, 1);
    } else {
        shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, 1);
        printf("%ld\n", shmem_long_g(&body, 1));
        printf("%ld\n", shmem_long_g(&header, 1)); // FAULT
    }
    shmem_finalize();
    return 0;
}
