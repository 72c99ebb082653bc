// A loop tests its flag once more after freeing it.
// kind: use-after-free; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

int main(void) {
    shmem_init();
    long *flag = shmem_calloc(1, sizeof *flag);
#if FAULTY
    int last = 0;
#else
    int last = 1;
#endif
    for (int round = 0; round < shmem_n_pes(); round++) {
        printf("%d\n", shmem_long_test(flag, SHMEM_CMP_EQ, 1)); // FAULT
        if (round == last)
            shmem_free(flag);
    }
    shmem_finalize();
    return 0;
}
