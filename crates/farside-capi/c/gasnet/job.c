/* How a GASNet job starts and ends. */
#include "entries.h"

#include <signal.h>

struct farside_gasnet_table farside_gasnet_table;

static volatile sig_atomic_t has_called_exit;

/* A client that catches SIGQUIT is promised one when another node ends the job. */
static void tell_client(void) {
    struct sigaction action;
    if (has_called_exit || !farside_gasnet_is_ending() || sigaction(SIGQUIT, NULL, &action) != 0 ||
        action.sa_handler == SIG_DFL)
        return;
    sigset_t quit;
    sigemptyset(&quit);
    sigaddset(&quit, SIGQUIT);
    pthread_sigmask(SIG_UNBLOCK, &quit, NULL);
    raise(SIGQUIT);
}

int farside_gasnet_start(const char *routine) {
    const int status = farside_gasnet_init(routine, &farside_gasnet_table);
    return status == GASNET_OK && atexit(tell_client) != 0 ? GASNET_ERR_RESOURCE : status;
}

void farside_gasnet_exit(const char *routine, int status) {
    has_called_exit = 1;
    farside_global_exit(routine, status);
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
