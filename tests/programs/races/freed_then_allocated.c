// Memory that has been freed is good again once it is allocated again.
// kind: use-after-free; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long *block = shmem_calloc(8, sizeof *block), *kept = shmem_malloc(64);
    shmem_free(block);
#if !FAULTY
    block = shmem_calloc(8, sizeof *block);
#endif
    if (me == 0)
        printf("%ld\n", shmem_long_atomic_fetch(block, 1)); // FAULT
    shmem_free(kept);
    shmem_finalize();
    return 0;
}
