/* A process whose memory `cargo xtask bench memory` measures. It prints "pid N" and sleeps.
 *
 * With -DPLAIN it is an ordinary C program. Otherwise it first allocates, reduces, broadcasts and
 * takes a lock; given an argument, it also writes to every PE's heap and globals, which costs page
 * tables. */
#include <stdio.h>
#include <unistd.h>

#ifdef PLAIN
static void communicate(int with_everyone) { (void)with_everyone; }
#else
#include <shmem.h>

static long global, total, lock;

static void communicate(int with_everyone) {
    shmem_init();
    long *word = shmem_calloc(1, sizeof *word);
    if (!word) shmem_global_exit(1);
    for (int round = 0; round < 100; round++) {
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &total, &global, 1);
        shmem_long_broadcast(SHMEM_TEAM_WORLD, word, &total, 1, round % shmem_n_pes());
        shmem_barrier_all();
    }
    shmem_set_lock(&lock);
    shmem_clear_lock(&lock);
    for (int pe = 0; with_everyone && pe < shmem_n_pes(); pe++) {
        shmem_long_atomic_inc(word, pe);
        shmem_long_atomic_inc(&global, pe);
    }
    shmem_barrier_all();
}
#endif

int main(int argc, char **argv) {
    (void)argv;
    communicate(argc > 1);
    printf("pid %d\n", (int)getpid());
    fflush(stdout);
    for (;;) pause();
}
