// The program's own loop stores one element too many.
// kind: overrun; pes: 2; needs: oshcc --check
#include <shmem.h>

int main(void) {
    shmem_init();
    int count = shmem_n_pes() + 3;
    int *cells = shmem_malloc(count * sizeof *cells);
#if FAULTY
    count++;
#endif
    for (int i = 0; i < count; i++)
        cells[i] = i; // FAULT
    shmem_free(cells);
    shmem_finalize();
    return 0;
}
