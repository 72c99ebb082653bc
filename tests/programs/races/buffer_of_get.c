// A get writes its destination, which here another PE reads.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long original = 3, copy;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_get(&copy, &original, 1, 1); // FAULT
#if !FAULTY
    shmem_sync_all();
#endif
    if (me == 1)
        printf("%ld\n", shmem_long_g(&copy, 0)); // FAULT
    shmem_finalize();
    return 0;
}
