// A test that fails orders nothing. The flag is set only after the first test.
// kind: race; pes: 2; needs: oshrun --check
#include <sched.h>
#include <shmem.h>
#include <stdio.h>

static long data, flag, go;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_p(&data, 42, 1); // FAULT
        shmem_fence();
        shmem_long_wait_until(&go, SHMEM_CMP_EQ, 1);
        shmem_long_atomic_set(&flag, 1, 1);
    } else {
        int ready = shmem_long_test(&flag, SHMEM_CMP_EQ, 1);
        shmem_long_atomic_set(&go, 1, 0);
#if !FAULTY
        while (!(ready = shmem_long_test(&flag, SHMEM_CMP_EQ, 1)))
            sched_yield();
#endif
        printf("%d %ld\n", ready, shmem_long_g(&data, 1)); // FAULT
    }
    shmem_finalize();
    return 0;
}
