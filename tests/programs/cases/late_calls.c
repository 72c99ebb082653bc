/* late_calls MODE: the program finalizes late, or leaves main without doing so. */
#define _DEFAULT_SOURCE
#include <shmem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long count;

static void finish(void) {
    shmem_long_atomic_inc(&count, 0);
    shmem_barrier_all();
    printf("%ld\n", shmem_long_g(&count, 0));
    shmem_finalize();
}

static void leave(int signal) {
    (void)signal;
    exit(0);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    if (strcmp(argv[1], "handler") == 0) atexit(finish);
    shmem_init();
    if (strcmp(argv[1], "signal") == 0) {
        signal(SIGALRM, leave);
        ualarm(200000, 0);
        for (;;) shmem_long_atomic_fetch_inc(&count, (shmem_my_pe() + 1) % shmem_n_pes());
    }
    if (strcmp(argv[1], "tardy") == 0) {
        /* Each round ends at about the time that the others start to look for a deadlock. */
        for (int delay = 300; delay < 360; delay += 6) {
            if (shmem_my_pe() == shmem_n_pes() / 2) usleep(delay * 1000);
            shmem_finalize();
            shmem_init();
        }
    }
    return 0;
}
