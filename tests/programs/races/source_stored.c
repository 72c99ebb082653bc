// The source of a non-blocking put is in use until a quiet.
// kind: pending-source; pes: 2; needs: oshcc --check
#include <shmem.h>

static long inbox[4], outbox[4];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_put_nbi(inbox, outbox, 4, 1); // FAULT
#if !FAULTY
        shmem_quiet();
#endif
        outbox[2] = 7; // FAULT
        shmem_quiet();
    }
    shmem_finalize();
    return 0;
}
