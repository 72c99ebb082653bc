// A quiet after the sync is too late, however long the reader sleeps.
// kind: race; pes: 2; needs: oshrun --check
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
    shmem_sync_all();
    shmem_quiet();
#else
    shmem_quiet();
    shmem_sync_all();
#endif
    if (me == 1) {
        usleep(20000);
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    }
    shmem_finalize();
    return 0;
}
