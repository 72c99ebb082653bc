// Tickets from a fetching atomic give each PE a slot of its own.
// kind: race; pes: 4; needs: oshrun --check
#include <shmem.h>

static long next, slots[4];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long ticket = shmem_long_atomic_fetch_inc(&next, 0);
#if FAULTY
    ticket /= 2;
#endif
    shmem_long_p(&slots[ticket], me, 0); // FAULT
    shmem_finalize();
    return 0;
}
