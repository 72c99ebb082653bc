/* How a GASNet job starts and ends. */
#include "entries.h"

#include <signal.h>

struct farside_gasnet_table farside_gasnet_table;

static volatile sig_atomic_t has_called_exit, is_terminated;

static void raise_unblocked(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
}

static bool has_default_action(int number) {
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

static void tell_client(void) {
    if (!has_called_exit && !is_terminated && !has_default_action(SIGQUIT)) {
        is_terminated = 1;
        raise_unblocked(SIGQUIT);
    }
}

/* A client that catches SIGQUIT is promised one when another node ends the job, */
static void on_exit_of_process(void) {
    if (farside_gasnet_is_ending())
        tell_client();
}

/* and when a signal does. */
static void on_termination(int number) {
    tell_client();
    signal(number, SIG_DFL);
    raise_unblocked(number);
}

int farside_gasnet_start(const char *routine) {
    static const int terminations[] = {SIGHUP, SIGINT, SIGTERM};
    const int status = farside_gasnet_init(routine, &farside_gasnet_table);
    if (status != GASNET_OK)
        return status;
    for (size_t i = 0; i < sizeof terminations / sizeof *terminations; i++)
        if (has_default_action(terminations[i]))
            sigaction(terminations[i], &(struct sigaction){.sa_handler = on_termination}, NULL);
    return atexit(on_exit_of_process) == 0 ? GASNET_OK : GASNET_ERR_RESOURCE;
}

void farside_gasnet_exit(const char *routine, int status) {
    has_called_exit = 1;
    farside_global_exit(routine, is_terminated ? status : farside_gasnet_farewell(status));
    __builtin_unreachable();
}

const char *farside_gasnet_error_text(int error, bool describes) {
#define CASE(code, description)                                                                    \
    case code:                                                                                     \
        return describes ? description : #code
    switch (error) {
        CASE(GASNET_OK, "no error");
        CASE(GASNET_ERR_NOT_INIT, "the call is out of turn with gasnet_init and gasnet_attach");
        CASE(GASNET_ERR_RESOURCE, "a node has been lost, or a resource has run out");
        CASE(GASNET_ERR_BAD_ARG, "an argument is not valid");
        CASE(GASNET_ERR_NOT_READY, "the operation is not complete yet");
        CASE(GASNET_ERR_BARRIER_MISMATCH, "the barrier's names do not agree");
    }
    return describes ? "this is no error code of GASNet" : "unknown";
}
