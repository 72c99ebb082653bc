/* The last PE ends the job in the way that argv[1] names, while the others keep reading from it. */
#include <shmem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long word;

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "", *pe = getenv("FARSIDE_PE");
    if (strcmp(how, "absent") == 0 && pe && strcmp(pe, "1") == 0)
        return 0;
    shmem_init();
    int last = shmem_n_pes() - 1;
    shmem_barrier_all();
    if (strcmp(how, "mistake") == 0)
        shmem_long_p(&word, 1, 1000);
    puts("running");
    fflush(stdout);
    while (shmem_my_pe() != last)
        (void)shmem_long_atomic_fetch(&word, last);
    if (strcmp(how, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "exit") == 0)
        _exit(7);
    for (;;)
        pause();
}
