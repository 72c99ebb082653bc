// A flag says nothing of what its sender does afterwards.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long data, flag;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
#if FAULTY
        shmem_long_atomic_set(&flag, 1, 1);
        shmem_quiet();
        shmem_long_p(&data, 42, 1); // FAULT
#else
        shmem_long_p(&data, 42, 1);
        shmem_quiet();
        shmem_long_atomic_set(&flag, 1, 1);
#endif
    } else {
        usleep(20000);
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
        printf("%ld\n", shmem_long_g(&data, 1)); // FAULT
    }
    shmem_finalize();
    return 0;
}
