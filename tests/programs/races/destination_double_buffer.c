// While a non-blocking get fills one buffer, the program may work on the other.
// kind: pending-destination; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>

static long remote[4] = {1, 2, 3, 4};

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long buffers[2] = {0}, sum = 0;
    for (int i = 0; i < 4; i++) {
        shmem_long_get_nbi(&buffers[i % 2], &remote[i], 1, 1 - me); // FAULT
#if FAULTY
        sum += buffers[i % 2]; // FAULT
#else
        sum += buffers[1 - i % 2];
#endif
        shmem_quiet();
    }
    printf("%ld\n", sum);
    shmem_finalize();
    return 0;
}
