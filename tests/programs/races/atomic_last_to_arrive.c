// The last PE to count itself in may read what all have put, if each completed its put first.
// kind: unfenced-flag; pes: 3; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long arrived, parts[3];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_long_p(&parts[me], me, 0); // FAULT
#if !FAULTY
    shmem_quiet();
#endif
    if (shmem_long_atomic_fetch_inc(&arrived, 0) == 2)
        printf("%ld\n", shmem_long_g(&parts[(me + 1) % 3], 0)); // FAULT
    shmem_finalize();
    return 0;
}
