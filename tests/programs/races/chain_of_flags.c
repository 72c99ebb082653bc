// Order passes along a chain of flags, unless a PE passes its flag on before it gets one.
// kind: race; pes: 4; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long data, flag;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_p(&data, 42, 3); // FAULT
        shmem_quiet();
    }
#if FAULTY
    int waits = me == 1 || me == 3;
    if (me == 2)
        usleep(20000);
#else
    int waits = me > 0;
#endif
    if (waits)
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
    if (me < 3)
        shmem_long_atomic_set(&flag, 1, me + 1);
    else
        printf("%ld\n", shmem_long_g(&data, 3)); // FAULT
    shmem_finalize();
    return 0;
}
