/* More ways to make teams, queries of locality, ordering for one PE, a masked swap, strided bytes,
 * alltoallv, and locks and memory that belong to a team.
 *
 * shmemx_team_split_3d, shmemx_team_split_axial
 *     Collective over the parent. Give this PE's lines in a grid whose first axis changes fastest.
 *
 * shmemx_team_split_color
 *     Collective over the parent. Gives the PEs of this color, by key and then as in the parent.
 *
 * shmemx_team_create_strided
 *     As shmem_team_split_strided, but collective over the new team alone.
 *
 * shmemx_n_nodes, shmemx_my_node, shmemx_pe_node, shmemx_pe_is_local, shmemx_local_npes
 *     Nodes count from 0, and a local PE is one on this node.
 *
 * shmemx_local_pes
 *     Writes the numbers of up to max_pes local PEs, and gives how many.
 *
 * shmemx_my_numa_domain
 *     Gives the domain that holds all CPUs on which this PE could run at shmem_init, or -1.
 *
 * shmemx_fence_pe, shmemx_quiet_pe
 *     A fence or a quiet for the operations on one PE.
 *
 * shmemx_atomic_mask_swap
 *     Atomically replaces the bits in mask with those of value, and gives the old word.
 *
 * shmemx_iputmem, shmemx_igetmem, shmemx_ibputmem, shmemx_ibgetmem
 *     Strided transfers of bytes, or of blocks of bsize bytes. The strides count bytes.
 *
 * shmemx_alltoallv, shmemx_alltoallvmem
 *     Send source_counts[i] elements from source + source_offsets[i] to member i, and receive that
 *     member's at dest + dest_offsets[i]. The four arrays may be private.
 *
 * shmemx_team_set_lock, shmemx_team_test_lock, shmemx_team_clear_lock
 *     The standard's locks, among one team's PEs. Teams that overlap need a variable each.
 *
 * shmemx_team_malloc, shmemx_team_calloc, shmemx_team_align, shmemx_team_free
 *     Collective over the team, among whose PEs the block is symmetric.
 *
 * shmemx_heap_size, shmemx_heap_used, shmemx_team_heap_size, shmemx_team_heap_used
 *     Give the bytes that may be allocated on each PE, and those that are. */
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
