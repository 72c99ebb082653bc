// A sync completes the flag, a fetching atomic, but not the data. Much else happens before the wait.
// kind: unfenced-flag; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

enum { OTHERS = 3000 };
static long data, flag, others[OTHERS];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_p(&data, 7, 1); // FAULT
#if !FAULTY
        shmem_fence();
#endif
        shmem_long_atomic_fetch_inc(&flag, 1); // FAULT
    }
    shmem_sync_all();
    if (me == 1) {
        for (int i = 0; i < OTHERS; i++) shmem_long_p(&others[i], i, 1);
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
        printf("%ld\n", data);
    }
    shmem_finalize();
    return 0;
}
