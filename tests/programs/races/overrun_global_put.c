// A put runs off the end of a global array.
// kind: overrun; pes: 2; needs: oshrun --check
#include <shmem.h>

static long table[5];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long values[8] = {0};
#if FAULTY
    size_t count = shmem_n_pes() + 4;
#else
    size_t count = shmem_n_pes() + 3;
#endif
    if (me == 0)
        shmem_long_put(table, values, count, 1); // FAULT
    shmem_finalize();
    return 0;
}
