// A pSync may be used again only when every PE has left the last collective that used it.
// kind: psync-reused; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long source, sum, most, psync[SHMEM_REDUCE_SYNC_SIZE];
static long work[2][SHMEM_REDUCE_MIN_WRKDATA_SIZE];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_long_sum_to_all(&sum, &source, 1, 0, 0, 2, work[0], psync);
#if FAULTY
    usleep(20000);
#else
    shmem_barrier_all();
#endif
    shmem_long_max_to_all(&most, &source, 1, 0, 0, 2, work[1], psync); // FAULT
    printf("PE %d has %ld and %ld\n", me, sum, most);
    shmem_finalize();
    return 0;
}
