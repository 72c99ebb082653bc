// A put reads its source, which here is also another PE's target.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>

static long outbox, inbox;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_put(&inbox, &outbox, 1, 1); // FAULT
#if !FAULTY
    shmem_sync_all();
#endif
    if (me == 1)
        shmem_long_p(&outbox, 5, 0); // FAULT
    shmem_finalize();
    return 0;
}
