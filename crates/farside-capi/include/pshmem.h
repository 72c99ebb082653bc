/* The profiling interface: every routine under a second name, with `p` in front, which a tool
 * that replaces the routine calls to do the work. */
#ifndef FARSIDE_PSHMEM_H
#define FARSIDE_PSHMEM_H

#include "shmem.h"

/* A tool cannot define a routine whose name is a macro. */
#include "farside/volatile_off.h"

FARSIDE_BEGIN_C
#include "farside/profiling_routines.h"
FARSIDE_END_C

#endif
