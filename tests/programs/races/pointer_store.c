// A store through shmem_ptr needs ordering as a put does. PEs 0 and 1 must share a node.
// kind: race; pes: 4; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        long *theirs = shmem_ptr(&x, 1);
        *theirs = 1; // FAULT
    }
#if !FAULTY
    shmem_barrier_all();
#endif
    if (me == 1)
        printf("%ld\n", x); // FAULT
    shmem_finalize();
    return 0;
}
