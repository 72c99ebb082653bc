// Any number of PEs may read a word at once, but a writer must wait for them all.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long x = 7;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me < 2)
        printf("%ld\n", shmem_long_g(&x, 0)); // FAULT
#if FAULTY
    if (me == 2)
        usleep(20000);
#else
    shmem_barrier_all();
#endif
    if (me == 2)
        shmem_long_p(&x, 8, 0); // FAULT
    shmem_finalize();
    return 0;
}
