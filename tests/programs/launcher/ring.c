/* Passes numbers around a ring for argv[1] rounds. With a second argument, then waits for ever. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long received, total;

int main(int argc, char **argv)
{
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes(), rounds = argc > 1 ? atoi(argv[1]) : 1;
    long *mine = shmem_malloc(sizeof *mine);
    *mine = me;
    for (int round = 0; round < rounds; round++) {
        shmem_long_p(&received, *mine, (me + 1) % pes);
        shmem_barrier_all();
        *mine = received;
        shmem_barrier_all();
    }
    if ((*mine + rounds) % pes != me)
        shmem_global_exit(3);
    shmem_long_atomic_inc(&total, 0);
    shmem_barrier_all();
    if (me == 0)
        printf("%ld PEs agree\n", total);
    fflush(stdout);
    while (argc > 2)
        pause();
    shmem_free(mine);
    shmem_finalize();
    return 0;
}
