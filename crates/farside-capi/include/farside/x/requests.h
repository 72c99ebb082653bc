/* Transfers, fences, quiets and collectives that return at once, with a request.
 *
 * The operation's buffers belong to the library until a wait on the request returns, or a test gives
 * 1. Either sets the request to SHMEMX_REQUEST_NULL, which an operation that is complete at once
 * gives too. */
#ifndef FARSIDE_X_REQUESTS_H
#define FARSIDE_X_REQUESTS_H

#include "../../shmem.h"

typedef struct farside_request_handle *shmemx_request_t;
#define SHMEMX_REQUEST_NULL FARSIDE_NULL(shmemx_request_t)

#include "requests_routines.h"

#ifdef SHMEMX_PROPOSAL_NAMES
#define shmem_fence_nbi shmemx_fence_nbi
#define shmem_quiet_nbi shmemx_quiet_nbi
#endif

#endif
