/* The table through which inline operations reach the PEs of this node. It is part of the ABI,
 * but not of the interface: programs include <shmem.h> and never name it. */
#ifndef FARSIDE_FAST_PATH_H
#define FARSIDE_FAST_PATH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Where a PE's memory is mapped in this process. Both are null for a PE on another node. */
struct farside_peer {
    char *farside_heap;
    char *farside_globals;
};

/* Copy relocation fixes this structure's size in every program, so it can only grow into its
 * reserve. All zero sends every call to the library. */
struct farside_fast_path {
    uint32_t farside_version;
    /* The length of farside_peers, or 0 while the library must see every call. */
    uint32_t farside_pes;
    const struct farside_peer *farside_peers;
    /* The allocated part of the symmetric heap. */
    uintptr_t farside_heap_start, farside_heap_size;
    /* The executable's first writable segment. */
    uintptr_t farside_globals_start, farside_globals_size;
    /* Its second one (-mcmodel=medium), as an offset from farside_globals_start. */
    uintptr_t farside_more_globals_offset, farside_more_globals_size;
    /* Nonzero if every PE is in the table, so that fence and quiet are processor fences. */
    uintptr_t farside_all_direct;
    uintptr_t farside_reserve[7];
};

extern struct farside_fast_path farside_fast_path;

#ifdef __cplusplus
}
#endif

#endif
