/* The entry points that give or take a request. */
#ifndef FARSIDE_REQUESTS_H
#define FARSIDE_REQUESTS_H

#include "../wrapper.h"

#include <farside/x/requests.h>

void farside_request_wait(const char *routine, shmemx_request_t *request);
int farside_request_test(const char *routine, shmemx_request_t *request);

static inline void wait_all(const char *routine, size_t count, shmemx_request_t *requests) {
    for (size_t index = 0; index < count; index++) {
        REQUIRE(routine, requests);
        farside_request_wait(routine, &requests[index]);
    }
}

void farside_quiet_nbi(const char *routine, farside_handle ctx, shmemx_request_t *request);
void farside_fence_nbi(const char *routine, farside_handle ctx, shmemx_request_t *request);
/* Gives a request for every operation on `pe` so far. */
void farside_quiet_pe_nbi(const char *routine, farside_handle ctx, int pe,
                          shmemx_request_t *request);

#define TRANSFER(routine, verb, ctx, dest, source, count, width, pe, request)                      \
    (farside_##verb##_nbi(routine, ctx, dest, source, count, width, pe),                           \
     farside_quiet_pe_nbi(routine, ctx, pe, request))

/* These return 0, or nonzero and a null request for the invalid team. */
int farside_barrier_nb(const char *routine, farside_handle team, shmemx_request_t *request);
int farside_sync_nb(const char *routine, farside_handle team, shmemx_request_t *request);
int farside_broadcast_nb(const char *routine, farside_handle team, void *dest, const void *source,
                         size_t count, size_t width, int root, shmemx_request_t *request);
int farside_collect_nb(const char *routine, farside_handle team, void *dest, const void *source,
                       size_t count, size_t width, shmemx_request_t *request);
int farside_fcollect_nb(const char *routine, farside_handle team, void *dest, const void *source,
                        size_t count, size_t width, shmemx_request_t *request);
int farside_alltoall_nb(const char *routine, farside_handle team, void *dest, const void *source,
                        ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t width,
                        shmemx_request_t *request);
int farside_reduce_nb(const char *routine, farside_handle team, void *dest, const void *source,
                      size_t count, const struct farside_reduction *how, shmemx_request_t *request);

#endif
