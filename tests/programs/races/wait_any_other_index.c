// shmem_wait_until_any vouches for the index that it returns. PE 1 sets its flag only afterwards.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long data[2], flags[2], go;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me < 2) {
        shmem_long_p(&data[me], 42, 2); // FAULT
        shmem_fence();
        if (me == 1)
            shmem_long_wait_until(&go, SHMEM_CMP_EQ, 1);
        shmem_long_atomic_set(&flags[me], 1, 2);
    } else {
        size_t index = shmem_long_wait_until_any(flags, 2, NULL, SHMEM_CMP_EQ, 1);
#if FAULTY
        index = 1 - index;
#endif
        printf("%ld\n", shmem_long_g(&data[index], 2)); // FAULT
        shmem_long_atomic_set(&go, 1, 1);
    }
    shmem_finalize();
    return 0;
}
