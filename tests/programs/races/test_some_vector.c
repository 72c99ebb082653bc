// shmem_test_some_vector learns nothing from a flag that its mask leaves out, even one that is set.
// kind: race; pes: 3; needs: oshrun --check
#include <sched.h>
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
        int excluded[2] = {1, 0};
#endif
        long wanted[2] = {1, 1};
        size_t indices[2];
        usleep(20000);
        while (shmem_long_test_some_vector(flags, 2, indices, excluded, SHMEM_CMP_EQ, wanted) == 0)
            sched_yield();
        printf("%ld\n", shmem_long_g(&data[1], 2)); // FAULT
    }
    shmem_finalize();
    return 0;
}
