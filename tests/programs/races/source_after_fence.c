// A fence does not release the source of a non-blocking put. A blocking put needs nothing.
// kind: pending-source; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

static long inbox[4];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long *outbox = calloc(4, sizeof *outbox);
    if (me == 0) {
#if FAULTY
        shmem_long_put_nbi(inbox, outbox, 4, 1); // FAULT
        shmem_fence();
#else
        shmem_long_put(inbox, outbox, 4, 1);
#endif
        outbox[0] = 7; // FAULT
        shmem_quiet();
        printf("%ld\n", outbox[0]);
    }
    free(outbox);
    shmem_finalize();
    return 0;
}
