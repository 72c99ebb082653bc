// Blocks of 2 every 4 elements leave room for blocks of 2, but not of 3.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>

static long cells[16];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long values[12] = {0};
#if FAULTY
    size_t block = 3;
#else
    size_t block = 2;
#endif
    if (me == 0)
        shmem_long_ibput(cells, values, 4, 3, block, 4, 2); // FAULT
    if (me == 1)
        shmem_long_ibget(values, cells + 2, 2, 4, 2, 4, 2); // FAULT
    shmem_finalize();
    return 0;
}
