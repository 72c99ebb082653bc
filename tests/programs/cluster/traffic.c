/* Checks every kind of traffic, round after round, until PE 0's input ends. PE 0 answers each byte
 * of input once a whole round has passed after it. */
#include <poll.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ADDS = 100, WORDS = 1 << 17 };

static long counter, guarded, lock, is_over, block[WORDS], sent[WORDS], back[WORDS];

static void expect(const char *what, long found, long wanted)
{
    if (found == wanted)
        return;
    fprintf(stderr, "%s is %ld, not %ld\n", what, found, wanted);
    shmem_global_exit(1);
}

static void run_round(long round)
{
    int pes = shmem_n_pes(), next = (shmem_my_pe() + 1) % pes;
    for (int i = 1; i < ADDS; i++)
        shmem_long_atomic_inc(&counter, next);
    shmem_fence();
    expect("the counter", shmem_long_atomic_fetch_inc(&counter, next), (round + 1) * ADDS - 1);

    for (long i = 0; i < WORDS; i++)
        sent[i] = round + i;
    shmem_long_put(block, sent, WORDS, next);
    shmem_quiet();
    shmem_long_get(back, block, WORDS, next);
    for (long i = 0; i < WORDS; i++)
        expect("a word read back", back[i], round + i);

    shmem_set_lock(&lock);
    shmem_long_p(&guarded, shmem_long_g(&guarded, 0) + 1, 0);
    shmem_clear_lock(&lock);

    shmem_barrier_all();
    expect("the guarded count", shmem_long_g(&guarded, 0), (round + 1) * pes);
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, back, block, WORDS);
    for (long i = 0; i < WORDS; i++)
        expect("a sum", back[i], (round + i) * pes);
}

int main(void)
{
    shmem_init();
    for (long round = 0; !is_over; round++) {
        char byte;
        int has_input = shmem_my_pe() == 0 && poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) > 0;
        run_round(round);
        if (has_input && read(0, &byte, 1) == 1) {
            puts("exact");
            fflush(stdout);
        } else if (has_input) {
            for (int pe = 0; pe < shmem_n_pes(); pe++)
                shmem_long_p(&is_over, 1, pe);
        }
        shmem_barrier_all();
    }
    shmem_finalize();
    return 0;
}
