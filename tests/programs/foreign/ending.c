/* ending HOW STATUS: the last PE ends in that way. Every PE has text in its buffer by then. */
#include "conformance/check.h"
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static long never;

static void hang(void)
{
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    const char *how = argv[1];
    int status = atoi(argv[2]);
    /* Under Hydra, the status of a crash depends on this limit. No core fits in two bytes. */
    const rlim_t core = strcmp(how, "dump") == 0 ? 2 : 0;
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){core, core}) == 0);
    shmem_init();
    find_neighbours();
    if (strcmp(how, "unheeded") == 0 && me == 0)
        atexit(hang);
    printf("<unflushed>");
    shmem_barrier_all();

    if (strcmp(how, "finalized") == 0) {
        shmem_finalize();
        return me == npes - 1 ? status : 0;
    }
    if (strcmp(how, "everybody") == 0)
        return status;
    if (strcmp(how, "deadlock") == 0)
        shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
    volatile long *volatile nowhere = NULL;
    if (strcmp(how, "all_crash") == 0)
        *nowhere = 1;
    if (me == npes - 1) {
        if (strcmp(how, "global_exit") == 0 || strcmp(how, "unheeded") == 0)
            shmem_global_exit(status);
        if (strcmp(how, "mistake") == 0)
            shmem_long_p(&never, 1, npes);
        if (strcmp(how, "crash") == 0 || strcmp(how, "dump") == 0)
            *nowhere = 1;
        if (strcmp(how, "killed") == 0)
            raise(SIGKILL);
        return status;
    }
    /* PE 0 is outside the library, if another PE is there to wait inside it. */
    while (me == 0 && npes > 2)
        pause();
    /* This wait names no PE, so nothing but news of the death can end it. */
    if (strcmp(how, "killed") == 0)
        shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
    shmem_barrier_all();
    return 99;
}
