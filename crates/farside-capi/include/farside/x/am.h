/* Active messages: a request runs a handler on its target, which may answer with one reply.
 *
 * A PE runs its handlers one at a time, whenever one of its threads polls or blocks in the library.
 * Requests from one PE to another are handled in order. A handler may reply, put, get and use
 * atomics. It must not send a request, poll, or wait for another PE. */
#ifndef FARSIDE_X_AM_H
#define FARSIDE_X_AM_H

#include "../../shmem.h"

/* Handlers have ids from 0 to one less than this. */
#define SHMEMX_AM_HANDLERS 256
#define SHMEMX_AM_MAX_PAYLOAD 32768

FARSIDE_BEGIN_C
/* Stands for the message, until its handler returns. */
typedef struct shmemx_am_token *shmemx_am_token_t;

/* Takes the token, the payload, its size, and the context that it was registered with. The payload
 * is aligned for any type, and the handler may overwrite it. */
typedef void (*shmemx_am_handler_t)(shmemx_am_token_t, void *, size_t, void *);
FARSIDE_END_C

/* shmemx_am_register sets a handler for good. It is local, so register before shmem_init, or put a
 * barrier between the registrations and the first request.
 *
 * shmemx_am_request and shmemx_am_reply copy the payload. shmemx_am_source gives the sender's PE.
 * shmemx_am_poll runs the handlers of what has come, and returns 1 if there was anything.
 * shmemx_am_quiet waits until this PE's requests have been handled, and their replies too.
 * After shmemx_am_start_progress_thread, handlers also run while this PE computes. */
#include "am_routines.h"

#endif
