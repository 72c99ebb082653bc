/* What C adds to recovery: the error variable, and the jump out of a resilient body. */
#include "recovery.h"

#include <setjmp.h>

volatile int shmemx_error;

/* A PE has one resilient run at a time. */
static jmp_buf start_of_attempt;
static void (*way_out)(void);

struct call {
    void (*body)(void *);
    void *argument;
};

struct run {
    const char *routine;
    struct call attempt;
};

static void leave_if_in_body(void) {
    if (!farside_is_in_cleanup() && farside_must_leave())
        way_out();
}

void farside_prepare_to_leave(void) {
    farside_run_cleanups();
    /* This completes their operations, which may use the frames that are about to go. */
    (void)farside_must_leave();
}

static void observe(bool is_repaired) {
    if (is_repaired)
        shmemx_error = 0;
    else if (shmemx_error == 0)
        shmemx_error = 1;
    farside_leave_body = is_repaired ? NULL : leave_if_in_body;
}

void farside_report_crash(int errcode) {
    farside_observe_recovery(observe);
    shmemx_error = errcode;
}

static void attempt_with_cleanups(void *argument) {
    const struct run *const run = argument;
    farside_open_cleanups();
    run->attempt.body(run->attempt.argument);
    farside_close_cleanups(run->routine);
}

static int run(const char *routine, void (*attempt)(void *), void *argument, void (*leave)(void)) {
    farside_observe_recovery(observe);
    way_out = leave;
    return farside_run_attempts(routine, attempt_with_cleanups,
                                &(struct run){routine, {attempt, argument}});
}

int farside_run_resilient_with(void (*attempt)(void *), void *argument, void (*leave)(void)) {
    return run("shmemx_run_resilient", attempt, argument, leave);
}

static void jump(void) {
    farside_prepare_to_leave();
    longjmp(start_of_attempt, 1);
}

static void attempt(void *argument) {
    const struct call *const call = argument;
    if (setjmp(start_of_attempt) == 0)
        call->body(call->argument);
}

int farside_run_resilient(const char *routine, void (*body)(void *), void *argument) {
    REQUIRE(routine, body);
    return run(routine, attempt, &(struct call){body, argument}, jump);
}
