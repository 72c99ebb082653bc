/* Sets of PEs, which are local values, and groups, which a set's PEs create for collectives.
 *
 * A routine that makes a set or a group returns 0. Given a null or freed handle, or indices outside
 * the parent, it returns nonzero and makes a null. Queries then give -1 or a null.
 *
 * A set holds PEs in ascending order, and an index is a position in it, from 0.
 *
 * shmemx_create_set_strided, shmemx_create_set_range
 *     Take the parent's PEs at some indices. A range includes both its ends.
 *
 * shmemx_set_my_index, shmemx_set_translate
 *     Give this PE's index, or the index in one set of a PE of another, or -1 if it is not there.
 *
 * shmemx_create_group_from_set
 *     Collective over the set. Any other PE that calls gets a null group at once.
 *
 * shmemx_group_split_color, shmemx_group_dup, shmemx_group_free
 *     Collective over the group. A negative color gives a null group.
 *
 * shmemx_group_set, shmemx_group_team
 *     Give the group as a set, or as a team for every standard collective. Free only the group.
 *
 * The group's collectives act as a team's do. A broadcast's root is an index in the group. */
#ifndef FARSIDE_X_GROUPS_H
#define FARSIDE_X_GROUPS_H

#include "../../shmem.h"

typedef struct shmemx_set shmemx_set_t;
typedef struct shmemx_group shmemx_group_t;

FARSIDE_BEGIN_C
extern shmemx_set_t *const SHMEMX_SET_WORLD, *const SHMEMX_SET_EMPTY;
FARSIDE_END_C

/* Ready-made groups: all PEs, those on this node, and those of them in this NUMA domain. */
#define SHMEMX_GROUP_WORLD FARSIDE_REINTERPRET(shmemx_group_t *, 1)
#define SHMEMX_GROUP_NODE FARSIDE_REINTERPRET(shmemx_group_t *, 2)
#define SHMEMX_GROUP_NUMA FARSIDE_REINTERPRET(shmemx_group_t *, 3)

#include "groups_routines.h"

#ifdef SHMEMX_PROPOSAL_NAMES
typedef shmemx_set_t shmem_set_t;
typedef shmemx_group_t shmem_group_t;
#define SHMEM_SET_WORLD SHMEMX_SET_WORLD
#define SHMEM_SET_EMPTY SHMEMX_SET_EMPTY
#define SHMEM_GROUP_WORLD SHMEMX_GROUP_WORLD
#define SHMEM_GROUP_NODE SHMEMX_GROUP_NODE
#define SHMEM_GROUP_NUMA SHMEMX_GROUP_NUMA
#define shmem_create_set_strided shmemx_create_set_strided
#define shmem_create_set_range shmemx_create_set_range
#define shmem_set_union shmemx_set_union
#define shmem_set_intersection shmemx_set_intersection
#define shmem_set_difference shmemx_set_difference
#define shmem_set_size shmemx_set_size
#define shmem_set_my_index shmemx_set_my_index
#define shmem_set_translate shmemx_set_translate
#define shmem_set_free shmemx_set_free
#define shmem_create_group_from_set shmemx_create_group_from_set
#define shmem_group_split_color shmemx_group_split_color
#define shmem_group_dup shmemx_group_dup
#define shmem_group_size shmemx_group_size
#define shmem_group_set shmemx_group_set
#define shmem_group_team shmemx_group_team
#define shmem_group_free shmemx_group_free
#define shmem_group_barrier shmemx_group_barrier
#define shmem_group_broadcast32 shmemx_group_broadcast32
#define shmem_group_broadcast64 shmemx_group_broadcast64
#define shmem_group_collect32 shmemx_group_collect32
#define shmem_group_collect64 shmemx_group_collect64
#define shmem_group_fcollect32 shmemx_group_fcollect32
#define shmem_group_fcollect64 shmemx_group_fcollect64
#define shmem_group_alltoall32 shmemx_group_alltoall32
#define shmem_group_alltoall64 shmemx_group_alltoall64
#endif

#endif
