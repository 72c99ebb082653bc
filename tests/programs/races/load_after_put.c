// The target reads with a plain load, after a sleep in place of a barrier.
// kind: race; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_p(&x, 1, 1); // FAULT
#if FAULTY
    usleep(20000);
#else
    shmem_barrier_all();
#endif
    if (me == 1)
        printf("%ld\n", x); // FAULT
    shmem_finalize();
    return 0;
}
