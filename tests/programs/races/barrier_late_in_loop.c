// One round in two hundred skips its second barrier.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    long sum = 0;
    for (int round = 0; round < 200; round++) {
        if (me == 0)
            shmem_long_p(&x, round, 1); // FAULT
        shmem_barrier_all();
        if (me == 1)
            sum += shmem_long_g(&x, 1); // FAULT
#if FAULTY
        if (round == 150)
            continue;
#endif
        shmem_barrier_all();
    }
    printf("%ld\n", sum);
    shmem_finalize();
    return 0;
}
