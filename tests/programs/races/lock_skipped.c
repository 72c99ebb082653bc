// A lock protects nothing from a PE that does not take it.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long lock, data;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_set_lock(&lock);
        shmem_long_p(&data, 1, 0); // FAULT
        shmem_clear_lock(&lock);
    } else {
        usleep(20000);
#if !FAULTY
        shmem_set_lock(&lock);
#endif
        printf("%ld\n", shmem_long_g(&data, 0)); // FAULT
#if !FAULTY
        shmem_clear_lock(&lock);
#endif
    }
    shmem_finalize();
    return 0;
}
