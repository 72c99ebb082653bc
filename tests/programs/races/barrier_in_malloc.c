// shmem_malloc ends with a barrier, unless the size is 0.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_p(&x, 1, 1); // FAULT
#if FAULTY
    void *block = shmem_malloc(0);
#else
    void *block = shmem_malloc(8);
#endif
    if (me == 1)
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    shmem_free(block);
    shmem_finalize();
    return 0;
}
