/* More ways to make teams, queries of locality, ordering for one PE, a masked swap, strided bytes,
 * alltoallv, and locks and memory that belong to a team. */
#ifndef FARSIDE_X_PROPOSALS_H
#define FARSIDE_X_PROPOSALS_H

#include "../../shmem.h"

/* The PEs on this node, and those of them in this NUMA domain. */
#define SHMEMX_TEAM_NODE SHMEM_TEAM_SHARED
#define SHMEMX_TEAM_NUMA FARSIDE_REINTERPRET(shmem_team_t, 3)

/* The color of a PE that joins no team. Any negative one will do. */
#define SHMEMX_COLOR_UNDEFINED (-1)

/* The most axes of shmemx_team_split_axial. */
#define SHMEMX_MAX_DIMENSIONS 32

#include "proposals_routines.h"

#ifdef SHMEMX_PROPOSAL_NAMES
#include "proposal_names.h"
#endif

#endif
