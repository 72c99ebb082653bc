/* Each thread's stack of cleanups, which stand in for destructors when a crash ends a body. */
#include "recovery.h"

#include <stdlib.h>

struct farside_cleanup {
    /* Null once it has run. The entry stays, since a C++ destructor may yet pop it. */
    shmemx_cleanup_fn_t function;
    void *argument;
    struct farside_cleanup *below;
};

static _Thread_local struct farside_cleanup *top;
/* What was on top when the body or the running cleanup began. They may pop only what is above it. */
static _Thread_local struct farside_cleanup *base;
static _Thread_local bool is_running;

static void run_once(struct farside_cleanup *cleanup) {
    const shmemx_cleanup_fn_t function = cleanup->function;
    struct farside_cleanup *const outer_base = base;
    const bool was_running = is_running;
    if (!function)
        return;
    cleanup->function = NULL;
    base = top, is_running = true;
    function(cleanup->argument);
    base = outer_base, is_running = was_running;
}

static struct farside_cleanup take_top(void) {
    const struct farside_cleanup taken = *top;
    free(top);
    top = taken.below;
    return taken;
}

void farside_cleanup_push(const char *routine, shmemx_cleanup_fn_t cleanup, void *argument) {
    REQUIRE(routine, cleanup);
    struct farside_cleanup *const entry = malloc(sizeof *entry);
    if (!entry)
        farside_reject(routine, "there is no memory for another cleanup");
    *entry = (struct farside_cleanup){cleanup, argument, top};
    top = entry;
}

void farside_cleanup_pop(const char *routine, int execute) {
    if (top == base)
        farside_reject(routine, top ? "a resilient body or a cleanup may pop only what it pushed"
                                    : "this thread has no cleanup to pop");
    struct farside_cleanup taken = take_top();
    if (execute)
        run_once(&taken);
}

void farside_open_cleanups(void) { base = top; }

bool farside_is_in_cleanup(void) { return is_running; }

void farside_run_cleanups(void) {
    for (struct farside_cleanup *cleanup = top; cleanup != base; cleanup = cleanup->below)
        run_once(cleanup);
}

void farside_close_cleanups(const char *routine) {
    while (top != base)
        if (take_top().function)
            farside_reject(routine, "the body returned with a cleanup still pushed: each "
                                    "shmemx_cleanup_push needs a shmemx_cleanup_pop");
    base = NULL;
}
