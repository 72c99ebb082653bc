// An atomic goes to the element after the last.
// kind: overrun; pes: 3; needs: oshrun --check
#include <shmem.h>

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    int *counts = shmem_calloc(shmem_n_pes(), sizeof *counts);
#if FAULTY
    int index = me + 1;
#else
    int index = me;
#endif
    shmem_int_atomic_inc(&counts[index], 0); // FAULT
    shmem_free(counts);
    shmem_finalize();
    return 0;
}
