/* A lock's next holder sees the last one's writes, wherever the lock and the data live. */
// run: pes=3
#include <shmem.h>

enum { LOCKS = 2, ROUNDS = 300 };

static long locks[LOCKS], counts[LOCKS];

int main(void)
{
    shmem_init();
    const int npes = shmem_n_pes();
    int is_right = 1;
    /* Neighbouring locks have different homes. */
    for (int lock = 0; lock < LOCKS; lock++)
        for (int pe = 0; pe < npes; pe++) {
            for (int round = 0; round < ROUNDS; round++) {
                shmem_set_lock(&locks[lock]);
                shmem_long_p(&counts[lock], shmem_long_g(&counts[lock], pe) + 1, pe);
                shmem_clear_lock(&locks[lock]);
            }
            shmem_barrier_all();
            is_right &= shmem_long_g(&counts[lock], pe) == (long)ROUNDS * npes;
        }
    shmem_finalize();
    return !is_right;
}
