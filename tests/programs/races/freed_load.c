// The program's own load reads a block that has been freed.
// kind: use-after-free; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>

int main(void) {
    shmem_init();
    long *block = shmem_calloc(8, sizeof *block), *kept = shmem_malloc(64);
#if FAULTY
    shmem_free(block);
#endif
    printf("%ld\n", block[3]); // FAULT
#if !FAULTY
    shmem_free(block);
#endif
    shmem_free(kept);
    shmem_finalize();
    return 0;
}
