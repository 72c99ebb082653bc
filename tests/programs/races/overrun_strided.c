// The last element of a strided put must fit, but the gap after it need not.
// kind: overrun; pes: 2; needs: oshrun --check
#include <shmem.h>

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long *cells = shmem_calloc(10, sizeof *cells), *after = shmem_calloc(64, sizeof *after);
    long values[5] = {0};
#if FAULTY
    size_t count = 5;
#else
    size_t count = 4;
#endif
    if (me == 0)
        shmem_long_iput(cells, values, 3, 1, count, 1); // FAULT
    shmem_free(after);
    shmem_free(cells);
    shmem_finalize();
    return 0;
}
