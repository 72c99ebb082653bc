// Order passes from a signal to a team's sync, if they come in that order.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>

static long data;
static uint64_t arrived;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_team_t pair;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, 2, NULL, 0, &pair);
    if (me == 0) {
        long value = 42;
        shmem_long_put_signal(&data, &value, 1, &arrived, 1, SHMEM_SIGNAL_SET, 1); // FAULT
    } else if (me == 1) {
#if FAULTY
        shmem_team_sync(pair);
        shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, 1);
#else
        shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, 1);
        shmem_team_sync(pair);
#endif
    } else {
        shmem_team_sync(pair);
        printf("%ld\n", shmem_long_g(&data, 1)); // FAULT
    }
    shmem_finalize();
    return 0;
}
