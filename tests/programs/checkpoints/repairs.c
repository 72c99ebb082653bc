/* PE 1 dies after a checkpoint, and the others repair the job as the argument says and roll back. */
#include "../conformance/check.h"

#include <shmemx.h>
#include <signal.h>

static void on_crash(int count, int *pes)
{
    (void)count, (void)pes;
    shmemx_crash_handler_break(1);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    shmemx_register_crash_handler(on_crash);
    start();
    long value = -1;
    shmemx_protect("value", &value, sizeof value);
    if (shmemx_pe_my_incarnation() == 1) {
        value = 100 + me;
        CHECK(shmemx_checkpoint() == 0 || shmemx_error);
        CHECK(shmemx_ft_barrier_all() == 0);
        if (me == 1)
            raise(SIGKILL);
        value = 0;
        CHECK(shmemx_checkpoint() == -1);
    }
    int (*repair)(void) = strcmp(argv[1], "shrink") == 0  ? shmemx_ftshrink
                          : strcmp(argv[1], "blank") == 0 ? shmemx_ftblank
                                                          : shmemx_ftreplace;
    CHECK(repair() == 0);
    CHECK(shmemx_rollback() == 0 && value == 100 + me);
    value = 200 + me;
    CHECK(shmemx_checkpoint() == 0);
    value = 0;
    CHECK(shmemx_rollback() == 0 && value == 200 + me);
    return finish();
}
