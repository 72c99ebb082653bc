// A load through shmem_ptr meets a third PE's put. PEs 0 and 1 must share a node.
// kind: race; pes: 4; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long *cells = shmem_calloc(2, sizeof *cells);
#if FAULTY
    int index = 0;
#else
    int index = 1;
#endif
    if (me == 3)
        shmem_long_p(&cells[0], 1, 1); // FAULT
    if (me == 0) {
        long *theirs = shmem_ptr(cells, 1);
        printf("%ld\n", theirs[index]); // FAULT
    }
    shmem_free(cells);
    shmem_finalize();
    return 0;
}
