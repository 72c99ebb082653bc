/* OpenSHMEM 1.6 for C99 and C++11 or later, with the names that earlier versions defined.
 *
 * When the compiler optimises, scalar operations are inline. Define FARSIDE_NO_INLINE to make
 * every one a call. */
#ifndef FARSIDE_SHMEM_H
#define FARSIDE_SHMEM_H

#include <stddef.h>
#include <stdint.h>

#include "farside/constants.h"
#include "farside/language.h"

/* Every module that Python's cffi generates defines this first. */
#ifdef _CFFI_
#include "farside/shmem4py.h"
#endif

typedef struct farside_team_handle *shmem_team_t;
typedef struct farside_ctx_handle *shmem_ctx_t;

#define SHMEM_TEAM_INVALID FARSIDE_NULL(shmem_team_t)
#define SHMEM_TEAM_WORLD FARSIDE_REINTERPRET(shmem_team_t, 1)
#define SHMEM_TEAM_SHARED FARSIDE_REINTERPRET(shmem_team_t, 2)
#define SHMEM_CTX_INVALID FARSIDE_NULL(shmem_ctx_t)
#define SHMEM_CTX_DEFAULT FARSIDE_REINTERPRET(shmem_ctx_t, 1)

typedef struct {
    int num_contexts;
} shmem_team_config_t;

typedef struct {
    size_t total_ops;
} shmem_ctx_session_config_t;

FARSIDE_BEGIN_C
#include "farside/routines.h"
FARSIDE_END_C

#if FARSIDE_OPTIMIZING && !defined FARSIDE_NO_INLINE
#include "farside/inline.h"
#endif

/* Waits and locks took pointers to volatile until OpenSHMEM 1.4. Macros accept those, so that the
 * prototypes can stay the standard's. */
#include "farside/volatile_on.h"

#if defined __cplusplus
extern "C++" {
#include "farside/overloads.h"
}
#elif defined __STDC_VERSION__ && __STDC_VERSION__ >= 201112L
#include "farside/generics.h"
#endif

#endif
