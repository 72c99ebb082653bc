/* repairs STORY: the last PE dies, and the others act out the story. In "outlive", the deaths come
 * from outside, and PE 1 waits for those of all the others. */
#define _GNU_SOURCE
#include <shmemx.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *story;

static int is(const char *name) { return strcmp(story, name) == 0; }

static void on_crash(int count, int *pes) {
    (void)count, (void)pes;
    if (is("abort"))
        shmemx_crash_handler_abort(5);
    shmemx_crash_handler_break(1);
}

static int outlive(void) {
    shmemx_register_crash_handler(on_crash);
    shmem_init();
    for (int pe = 0; pe < shmem_n_pes(); pe++)
        while (shmem_my_pe() != 1 || (pe != 1 && !shmemx_pe_crashed(pe)))
            usleep(1000);
    shmem_finalize();
    return 0;
}

int main(int argc, char **argv) {
    (void)argc;
    story = argv[1];
    if (is("desert") && shmemx_pe_my_incarnation() > 1)
        return 0;
    if (is("outlive"))
        return outlive();
    shmem_init();
    int me = shmem_my_pe(), last = shmem_n_pes() - 1;
    if (!is("nobody") && !(is("deaf") && me == 0))
        shmemx_register_crash_handler(on_crash);
    shmem_barrier_all();
    if (shmemx_pe_my_incarnation() == 1) {
        if (is("all"))
            raise(SIGKILL);
        if (me == last)
            raise(SIGSEGV);
        while (!shmemx_error || is("deaf"))
            usleep(1000);
    }
    if (is("blank") || (is("mismatch") && me == 1))
        shmemx_ftblank();
    else if (is("replace") || is("desert"))
        shmemx_ftreplace();
    else if (!is("finalize"))
        shmemx_ftshrink();
    printf("%d of %d\n", shmem_my_pe(), shmem_n_pes());
    shmem_finalize();
    return 0;
}
