// The data of a put with a signal may be read once the signal has been seen.
// kind: race; pes: 2; needs: oshrun --check
#include <sched.h>
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

static long data;
static uint64_t arrived;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long value = 42;
    if (me == 0) {
        shmem_long_put_signal_nbi(&data, &value, 1, &arrived, 1, SHMEM_SIGNAL_SET, 1); // FAULT
        shmem_quiet();
    } else {
#if FAULTY
        usleep(20000);
#else
        while (shmem_signal_fetch(&arrived) == 0)
            sched_yield();
#endif
        printf("%ld\n", shmem_long_g(&data, 1)); // FAULT
    }
    shmem_finalize();
    return 0;
}
