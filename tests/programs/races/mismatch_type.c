// One PE sums integers while the other sums reals of the same size.
// kind: collective-mismatch; pes: 2; needs: oshrun --check
#include <shmem.h>

static union {
    long integer;
    double real;
} source, dest;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
#if FAULTY
    int integers = me == 0;
#else
    int integers = me >= 0;
#endif
    if (integers)
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &dest.integer, &source.integer, 1); // FAULT
    else
        shmem_double_sum_reduce(SHMEM_TEAM_WORLD, &dest.real, &source.real, 1); // FAULT
    shmem_finalize();
    return 0;
}
