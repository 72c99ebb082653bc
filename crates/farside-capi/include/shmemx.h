/* Farside's extensions to OpenSHMEM. Each part is a header of its own. */
#ifndef FARSIDE_SHMEMX_H
#define FARSIDE_SHMEMX_H

#include "shmem.h"

#include "farside/x/am.h"
#include "farside/x/checkpoints.h"
#include "farside/x/groups.h"
#include "farside/x/proposals.h"
#include "farside/x/recovery.h"
#include "farside/x/tags.h"
#include "farside/x/requests.h"

#endif
