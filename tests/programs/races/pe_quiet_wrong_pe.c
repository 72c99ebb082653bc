// shmem_pe_quiet completes the puts to the PEs that it lists, and no others.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_p(&x, 1, 1);
        shmem_long_p(&x, 2, 2); // FAULT
#if FAULTY
        int targets[] = {1};
#else
        int targets[] = {2};
#endif
        shmem_pe_quiet(targets, 1);
    }
    shmem_sync_all();
    if (me == 1)
        printf("%ld\n", shmem_long_g(&x, 2)); // FAULT
    shmem_finalize();
    return 0;
}
