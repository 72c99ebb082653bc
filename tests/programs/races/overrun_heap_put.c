// A put runs from one block of the heap into the next.
// kind: overrun; pes: 2; needs: oshrun --check
#include <shmem.h>

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long *first = shmem_malloc(16 * sizeof(long)), *second = shmem_malloc(64 * sizeof(long));
    long values[32] = {0};
#if FAULTY
    size_t count = 32;
#else
    size_t count = 16;
#endif
    if (me == 0)
        shmem_long_put(first, values, count, 1); // FAULT
    shmem_free(second);
    shmem_free(first);
    shmem_finalize();
    return 0;
}
