// A PE's own initialisation can wipe out a neighbour's early put.
// kind: race; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <unistd.h>

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long *inbox = shmem_malloc(sizeof *inbox);
    *inbox = 0; // FAULT
#if FAULTY
    usleep(20000);
#else
    shmem_barrier_all();
#endif
    shmem_long_p(inbox, 1, 1 - me); // FAULT
    shmem_free(inbox);
    shmem_finalize();
    return 0;
}
