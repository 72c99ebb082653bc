// Signals that add up vouch for every sender that is counted. The faulty PE 2 signals elsewhere.
// kind: race; pes: 4; needs: oshrun --check
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>

static long data[3];
static uint64_t arrived, elsewhere;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    uint64_t *counter = &arrived, expected = 3;
#if FAULTY
    expected = 2;
    if (me == 2)
        counter = &elsewhere;
#endif
    if (me < 3) {
        long value = me;
        shmem_long_put_signal(&data[me], &value, 1, counter, 1, SHMEM_SIGNAL_ADD, 3); // FAULT
    } else {
        long all[3];
        shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, expected);
        shmem_long_get(all, data, 3, 3); // FAULT
        printf("%ld %d\n", all[2], (int)shmem_signal_fetch(&elsewhere));
    }
    shmem_finalize();
    return 0;
}
