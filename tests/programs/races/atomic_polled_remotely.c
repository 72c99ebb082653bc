// Polling a flag on a third PE with an atomic fetch orders the reader after the writer.
// kind: race; pes: 3; needs: oshrun --check
#include <sched.h>
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long data, flag;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_p(&data, 42, 2); // FAULT
        shmem_quiet();
        shmem_long_atomic_set(&flag, 1, 2);
    } else if (me == 1) {
#if FAULTY
        usleep(20000);
#else
        while (shmem_long_atomic_fetch(&flag, 2) == 0)
            sched_yield();
#endif
        printf("%ld\n", shmem_long_g(&data, 2)); // FAULT
    }
    shmem_finalize();
    return 0;
}
