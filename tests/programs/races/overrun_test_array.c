// A test of more flags than the array has reads past its end, even if it finds none set.
// kind: overrun; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

int main(void) {
    shmem_init();
    size_t pes = shmem_n_pes();
    long *flags = shmem_calloc(pes, sizeof *flags);
#if FAULTY
    size_t count = pes + 1;
#else
    size_t count = pes;
#endif
    printf("%d\n", shmem_long_test_all(flags, count, NULL, SHMEM_CMP_EQ, 1)); // FAULT
    shmem_free(flags);
    shmem_finalize();
    return 0;
}
