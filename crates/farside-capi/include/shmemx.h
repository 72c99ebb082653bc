/* Farside's extensions to OpenSHMEM. The standard requires this header even when there are none. */
#ifndef FARSIDE_SHMEMX_H
#define FARSIDE_SHMEMX_H

#include "shmem.h"

#endif
