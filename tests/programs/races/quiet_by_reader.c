// A quiet completes the caller's own puts, not those that are on their way to it.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_p(&x, 1, 1); // FAULT
#if FAULTY
    if (me == 1)
        shmem_quiet();
#else
    if (me == 0)
        shmem_quiet();
#endif
    shmem_sync_all();
    if (me == 1)
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    shmem_finalize();
    return 0;
}
