// A producer may refill a buffer only when the consumer has said that it is done with it.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long data, ready, done;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_p(&data, 1, 1);
        shmem_fence();
        shmem_long_atomic_set(&ready, 1, 1);
#if FAULTY
        usleep(20000);
#else
        shmem_long_wait_until(&done, SHMEM_CMP_EQ, 1);
#endif
        shmem_long_p(&data, 2, 1); // FAULT
    } else {
        shmem_long_wait_until(&ready, SHMEM_CMP_EQ, 1);
        printf("%ld\n", shmem_long_g(&data, 1)); // FAULT
        shmem_long_atomic_set(&done, 1, 0);
    }
    shmem_finalize();
    return 0;
}
