/* Jobs in which the nodes are out of step as they end. The argument says how. */
#include "client.h"

#include <gasnet_coll.h>
#include <signal.h>
#include <unistd.h>

#define WHEN(name) if (strcmp(argv[argc - 1], name) == 0)

static void on_quit(int number) {
    (void)number;
    puts("told to quit");
    gasnet_exit(9);
}

static void lag(void) { usleep(400000); }

static void add(void *sum, size_t sums, const void *left, size_t lefts, const void *right, size_t width,
                int flags, int argument) {
    (void)sums, (void)lefts, (void)width, (void)flags, (void)argument;
    *(long *)sum = *(const long *)left + *(const long *)right;
}

/* Node 0 has to combine the operands while it is in a barrier, for which node 1 needs the result. */
static void reduce_across_barrier(void) {
    const int flags = GASNET_COLL_IN_MYSYNC | GASNET_COLL_OUT_MYSYNC | GASNET_COLL_LOCAL;
    const gasnet_coll_fn_entry_t functions[] = {{add, 0}};
    long one = 1, sum = 0;
    gasnet_coll_init(NULL, 0, functions, 1, 0);
    const gasnet_coll_handle_t handle =
        gasnet_coll_reduce_nb(GASNET_TEAM_ALL, 1, &sum, &one, 0, 0, sizeof one, 1, 0, 0, flags);
    if (me != 1)
        barrier();
    gasnet_coll_wait_sync(handle);
    if (me == 1) {
        CHECK(sum == nodes);
        barrier();
    }
    finish();
}

int main(int argc, char **argv) {
    WHEN("usage") {
        OK(gasnet_init(NULL, NULL));
        if (gasnet_mynode() == 0)
            lag(), puts("usage");
        gasnet_exit(2);
    }
    gasnet_handlerentry_t table[] = {{0, NULL}};
    start(table, COUNT(table));
    signal(SIGQUIT, on_quit);
    barrier();
    WHEN("reduce") reduce_across_barrier();
    WHEN("late-output") if (me == 1) lag(), puts("result");
    WHEN("early-failure") if (me == 1) gasnet_exit(3);
    WHEN("late-failure") if (me == 1) lag(), gasnet_exit(3);
    WHEN("terminated") raise(SIGTERM);
    WHEN("terminated-unaware") signal(SIGQUIT, SIG_DFL), raise(SIGTERM);
    gasnet_exit(0);
}
