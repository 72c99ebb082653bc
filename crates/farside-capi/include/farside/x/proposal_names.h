/* The spellings of the proposals for OpenSHMEM 1.3, for SHMEMX_PROPOSAL_NAMES. */
#ifndef FARSIDE_X_PROPOSAL_NAMES_H
#define FARSIDE_X_PROPOSAL_NAMES_H

#include <limits.h>

#include "proposals.h"

#define shmem_fence_pe shmemx_fence_pe
#define shmem_quiet_pe shmemx_quiet_pe
#define shmem_iputmem shmemx_iputmem
#define shmem_igetmem shmemx_igetmem
#define shmem_alltoallv shmemx_alltoallv
#define shmem_wait_int shmem_int_wait
#define shmem_npes shmem_n_pes

/* Teams. */

typedef shmem_team_t shmemx_team;
#define SHMEMX_WORLD_TEAM SHMEM_TEAM_WORLD
#define SHMEMX_NULL_TEAM SHMEM_TEAM_INVALID
#define shmemx_team_size shmem_team_n_pes
#define shmemx_destroy_team shmem_team_destroy

/* A number that no int holds stays one that no team has. */
static inline int farside_narrow(long number) {
    return number > INT_MAX ? INT_MAX : number < INT_MIN ? INT_MIN : FARSIDE_CAST(int, number);
}

/* Only the new team's PEs need call this. */
static inline int shmemx_create_strided_team(long start, long stride, long size, shmemx_team parent,
                                             shmemx_team *subteam) {
    return shmemx_team_create_strided(parent, farside_narrow(start), farside_narrow(stride),
                                      farside_narrow(size), subteam);
}

/* axes[i] points to where the team along axis i goes. */
static inline int shmemx_team_axial_split(long dimensions, const long *range, shmemx_team parent,
                                          shmemx_team **axes) {
    int ranges[SHMEMX_MAX_DIMENSIONS] = {0};
    shmemx_team teams[SHMEMX_MAX_DIMENSIONS];
    if (dimensions < 1 || dimensions > SHMEMX_MAX_DIMENSIONS)
        return 1;
    for (long axis = 0; axis < dimensions; axis++)
        ranges[axis] = farside_narrow(range[axis]);
    int status = shmemx_team_split_axial(parent, farside_narrow(dimensions), ranges,
                                         FARSIDE_NULL(shmem_team_config_t *), 0, teams);
    for (long axis = 0; axis < dimensions; axis++)
        *axes[axis] = teams[axis];
    return status;
}

static inline int shmemx_team_2d_split(long xrange, long yrange, shmemx_team parent,
                                       shmemx_team *xaxis, shmemx_team *yaxis) {
    const long ranges[] = {xrange, yrange};
    shmemx_team *axes[] = {xaxis, yaxis};
    return shmemx_team_axial_split(2, ranges, parent, axes);
}

static inline int shmemx_team_3d_split(long xrange, long yrange, long zrange, shmemx_team parent,
                                       shmemx_team *xaxis, shmemx_team *yaxis, shmemx_team *zaxis) {
    const long ranges[] = {xrange, yrange, zrange};
    shmemx_team *axes[] = {xaxis, yaxis, zaxis};
    return shmemx_team_axial_split(3, ranges, parent, axes);
}

static inline int shmemx_team_translate_index(int pe, shmemx_team from, shmemx_team to) {
    return shmem_team_translate_pe(from, pe, to);
}

/* shmem_broadcast32 and 64 also take (team, dest, source, nelems, PE_root). */
#define FARSIDE_NINTH(a, b, c, d, e, f, g, h, chosen, ...) chosen
#define FARSIDE_BY_TEAM_OR_SET(on_set, on_team, ...)                                               \
    FARSIDE_NINTH(__VA_ARGS__, on_set, on_set, on_set, on_team, on_set, 0)(__VA_ARGS__)
#define shmem_broadcast32(...)                                                                     \
    FARSIDE_BY_TEAM_OR_SET(shmem_broadcast32, farside_team_broadcast32, __VA_ARGS__)
#define shmem_broadcast64(...)                                                                     \
    FARSIDE_BY_TEAM_OR_SET(shmem_broadcast64, farside_team_broadcast64, __VA_ARGS__)

#define FARSIDE_TEAM_BROADCAST(BITS)                                                               \
    static inline int farside_team_broadcast##BITS(shmemx_team team, void *dest,                   \
                                                   const void *source, size_t nelems, int root) {  \
        return shmem_uint##BITS##_broadcast(team, FARSIDE_CAST(uint##BITS##_t *, dest),            \
                                            FARSIDE_CAST(const uint##BITS##_t *, source), nelems,  \
                                            root);                                                 \
    }
FARSIDE_TEAM_BROADCAST(32)
FARSIDE_TEAM_BROADCAST(64)

/* Bitwise and masked atomics on signed integers. */

#define FARSIDE_SIGNED_BITWISE(NAME, T, ATOMIC)                                                    \
    static inline void NAME(T *target, T value, int pe) {                                          \
        ATOMIC(FARSIDE_REINTERPRET(unsigned T *, target), FARSIDE_CAST(unsigned T, value), pe);    \
    }
FARSIDE_SIGNED_BITWISE(shmem_int_and, int, shmem_uint_atomic_and)
FARSIDE_SIGNED_BITWISE(shmem_int_or, int, shmem_uint_atomic_or)
FARSIDE_SIGNED_BITWISE(shmem_int_xor, int, shmem_uint_atomic_xor)
FARSIDE_SIGNED_BITWISE(shmem_long_and, long, shmem_ulong_atomic_and)
FARSIDE_SIGNED_BITWISE(shmem_long_or, long, shmem_ulong_atomic_or)
FARSIDE_SIGNED_BITWISE(shmem_long_xor, long, shmem_ulong_atomic_xor)
FARSIDE_SIGNED_BITWISE(shmem_longlong_and, long long, shmem_ulonglong_atomic_and)
FARSIDE_SIGNED_BITWISE(shmem_longlong_or, long long, shmem_ulonglong_atomic_or)
FARSIDE_SIGNED_BITWISE(shmem_longlong_xor, long long, shmem_ulonglong_atomic_xor)

#define shmem_int_mswap shmemx_int_atomic_mask_swap
#define shmem_long_mswap shmemx_long_atomic_mask_swap

/* The proposal gives this one a pointer to long, and its name says long long, so it takes both. */
static inline long long shmem_longlong_mswap(void *target, long long mask, long long value,
                                             int pe) {
    return shmemx_longlong_atomic_mask_swap(FARSIDE_CAST(long long *, target), mask, value, pe);
}

#endif
