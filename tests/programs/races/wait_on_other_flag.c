// A wait orders the waiter after the PE that set that flag, not one that set the next.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long data, flags[2];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_p(&data, 42, 2); // FAULT
    shmem_fence();
    if (me < 2)
        shmem_long_atomic_set(&flags[me], 1, 2);
    if (me == 2) {
        usleep(20000);
#if FAULTY
        shmem_long_wait_until(&flags[1], SHMEM_CMP_EQ, 1);
#else
        shmem_long_wait_until(&flags[0], SHMEM_CMP_EQ, 1);
#endif
        printf("%ld\n", shmem_long_g(&data, 2)); // FAULT
    }
    shmem_finalize();
    return 0;
}
