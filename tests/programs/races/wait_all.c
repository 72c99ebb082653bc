// shmem_wait_until_all learns nothing from a flag that its mask leaves out, even one that is set.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long data[2], flags[2];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me < 2) {
        shmem_long_p(&data[me], 42, 2); // FAULT
        shmem_fence();
        shmem_long_atomic_set(&flags[me], 1, 2);
    } else {
#if FAULTY
        int excluded[2] = {0, 1};
#else
        int excluded[2] = {0, 0};
#endif
        usleep(20000);
        shmem_long_wait_until_all(flags, 2, excluded, SHMEM_CMP_EQ, 1);
        printf("%ld\n", shmem_long_g(&data[1], 2)); // FAULT
    }
    shmem_finalize();
    return 0;
}
