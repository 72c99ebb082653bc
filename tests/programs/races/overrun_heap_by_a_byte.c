// A get takes one byte more than was allocated, though the allocator's padding has room for it.
// kind: overrun; pes: 2; needs: oshrun --check
#include <shmem.h>

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    char *name = shmem_calloc(13, 1), copy[16];
#if FAULTY
    size_t size = 14;
#else
    size_t size = 13;
#endif
    if (me == 0)
        shmem_getmem(copy, name, size, 1); // FAULT
    shmem_free(name);
    shmem_finalize();
    return 0;
}
