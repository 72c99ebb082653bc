// A put goes to a block that has been freed. Freeing waits for earlier puts.
// kind: use-after-free; pes: 2; needs: oshrun --check
#include <shmem.h>

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long *block = shmem_malloc(64), *kept = shmem_malloc(64);
#if FAULTY
    shmem_free(block);
#endif
    if (me == 0)
        shmem_long_p(block, 1, 1); // FAULT
#if !FAULTY
    shmem_free(block);
#endif
    shmem_free(kept);
    shmem_finalize();
    return 0;
}
