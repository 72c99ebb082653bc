// A block that cannot grow where it is moves, and its old address is then dead.
// kind: use-after-free; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long *block = shmem_calloc(8, sizeof *block), *kept = shmem_malloc(64);
    long *grown = shmem_realloc(block, 1 << 16);
#if !FAULTY
    block = grown;
#endif
    if (me == 0)
        printf("%ld\n", shmem_long_g(block, 1)); // FAULT
    shmem_free(grown);
    shmem_free(kept);
    shmem_finalize();
    return 0;
}
