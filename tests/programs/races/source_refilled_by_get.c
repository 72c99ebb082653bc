// The source of a non-blocking put may be sent again at once, but not refilled.
// kind: pending-source; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long first, second, fresh = 7;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long buffer = 1;
    if (me == 0) {
        shmem_long_put_nbi(&first, &buffer, 1, 1); // FAULT
#if FAULTY
        shmem_long_get(&buffer, &fresh, 1, 1); // FAULT
#else
        shmem_long_put_nbi(&second, &buffer, 1, 1);
#endif
        shmem_quiet();
    }
    shmem_barrier_all();
    printf("%ld %ld\n", second, fresh);
    shmem_finalize();
    return 0;
}
