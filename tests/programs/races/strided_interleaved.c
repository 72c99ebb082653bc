// Strided puts may interleave. Steps of 2 from 0 and of 3 from 1 meet at element 4.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>

static int cells[16];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    int values[4] = {1, 2, 3, 4};
#if FAULTY
    int stride = 3;
#else
    int stride = 2;
#endif
    if (me == 0)
        shmem_int_iput(cells, values, 2, 1, 4, 2); // FAULT
    if (me == 1)
        shmem_int_iput(cells + 1, values, stride, 1, 4, 2); // FAULT
    shmem_finalize();
    return 0;
}
