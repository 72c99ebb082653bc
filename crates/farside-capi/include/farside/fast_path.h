/* The tables through which inline operations reach the PEs of this node. They are part of the ABI,
 * but not of the interface: programs include <shmem.h> and never name them. */
#ifndef FARSIDE_FAST_PATH_H
#define FARSIDE_FAST_PATH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Symmetric memory has up to three regions: the globals, the heap, and the second segment of globals
 * that -mcmodel=medium makes. The heap's addresses normally have this bit set, which compiled
 * programs may use to guess an object's region. */
#define FARSIDE_REGION_BIT 45

/* Copy relocation fixes this structure's size in every program, so it can only grow into its
 * reserve. All zero sends every call to the library. */
struct farside_fast_path {
    uintptr_t farside_version;
    /* The number of PEs, or 0 while the library must see every call. */
    uintptr_t farside_pes;
    /* For each region, its addresses in this PE. */
    uintptr_t farside_start[3], farside_size[3];
    /* For each region and PE, where that copy is mapped here, or null on another node. */
    char *const *farside_views[3];
    /* Nonzero if every PE is on this node, so that fence and quiet are processor fences. */
    uintptr_t farside_all_direct;
    /* What the hooks of `oshcc --check` report to, and whether the program has any. */
    const struct farside_checker *farside_checker;
    uintptr_t farside_instrumented;
    uintptr_t farside_reserve[2];
};

extern struct farside_fast_path farside_fast_path;

/* A shorter way to the heaps, for when this PE's own is at its usual address. With that address
 * and the arrays' place known to the compiler, an access needs only two comparisons. */
#define FARSIDE_FAST_PATH_HEAP 0x300000000000
#define FARSIDE_FAST_PATH_PES 1024

struct farside_fast_path_heaps {
    /* How many entries count, or 0 while the library must see every call. */
    uintptr_t farside_pes;
    /* For each PE, the bytes of its heap that are in use, or 0 on another node. */
    uintptr_t farside_size[FARSIDE_FAST_PATH_PES];
    char *farside_view[FARSIDE_FAST_PATH_PES];
};

extern struct farside_fast_path_heaps farside_fast_path_heaps;

#ifdef __cplusplus
}
#endif

#endif
