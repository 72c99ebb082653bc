// The destination of a non-blocking get holds nothing until a quiet, however long the PE sleeps.
// kind: pending-destination; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long remote = 7;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long value = 0;
    if (me == 0) {
        shmem_long_get_nbi(&value, &remote, 1, 1); // FAULT
#if FAULTY
        usleep(20000);
#else
        shmem_quiet();
#endif
        printf("%ld\n", value); // FAULT
        shmem_quiet();
    }
    shmem_finalize();
    return 0;
}
