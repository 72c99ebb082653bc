// A sync is enough for a PE's own stores.
// kind: race; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        x = 1; // FAULT
#if !FAULTY
    shmem_sync_all();
#endif
    if (me == 1)
        printf("%ld\n", shmem_long_g(&x, 0)); // FAULT
    shmem_finalize();
    return 0;
}
