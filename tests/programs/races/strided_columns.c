// One PE reads a column of a matrix while another writes a column.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>

static double matrix[64][8];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    double column[64] = {0};
#if FAULTY
    int written = 3;
#else
    int written = 4;
#endif
    if (me == 0)
        shmem_double_iget(column, &matrix[0][3], 1, 8, 64, 1); // FAULT
    else
        shmem_double_iput(&matrix[0][written], column, 8, 1, 64, 1); // FAULT
    shmem_finalize();
    return 0;
}
