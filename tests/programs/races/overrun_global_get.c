// A get may span the members of a static structure, but not leave it.
// kind: overrun; pes: 2; needs: oshrun --check
#include <shmem.h>

static struct {
    int count;
    double values[3];
} record;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    char copy[2 * sizeof record];
#if FAULTY
    size_t size = shmem_n_pes() * sizeof record;
#else
    size_t size = sizeof record;
#endif
    if (me == 0)
        shmem_getmem(copy, &record, size, 1); // FAULT
    shmem_finalize();
    return 0;
}
