// A sleep between the data and the flag is no fence. The reader uses a plain load.
// kind: unfenced-flag; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long data[4], flag;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        long values[4] = {1, 2, 3, 4};
        shmem_long_put(data, values, 4, 1); // FAULT
#if FAULTY
        usleep(20000);
#else
        shmem_fence();
#endif
        shmem_long_atomic_set(&flag, 1, 1);
    } else {
        shmem_long_wait_until(&flag, SHMEM_CMP_NE, 0);
        printf("%ld\n", data[3]); // FAULT
    }
    shmem_finalize();
    return 0;
}
