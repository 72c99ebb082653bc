// A lock made of compare-and-swap must complete its puts before it lets go.
// kind: unfenced-flag; pes: 2; needs: oshrun --check
#include <sched.h>
#include <shmem.h>

static long owner, data;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    while (shmem_long_atomic_compare_swap(&owner, 0, me + 1, 0) != 0)
        sched_yield();
    shmem_long_p(&data, me, 1); // FAULT
#if !FAULTY
    shmem_quiet();
#endif
    shmem_long_atomic_set(&owner, 0, 0);
    shmem_finalize();
    return 0;
}
