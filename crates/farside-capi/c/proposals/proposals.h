/* The entry points of the proposals. */
#ifndef FARSIDE_PROPOSALS_H
#define FARSIDE_PROPOSALS_H

#include "../wrapper.h"

#include <farside/x/proposals.h>

struct farside_axis {
    const shmem_team_config_t *config;
    long mask;
    shmem_team_t *team;
};
#define AXIS(config, mask, team) ((struct farside_axis){config, mask, team})

int farside_team_split_3d(const char *routine, farside_handle parent, int xrange, int yrange,
                          struct farside_axis x, struct farside_axis y, struct farside_axis z);
int farside_team_split_axial(const char *routine, farside_handle parent, int dimensions,
                             const int *ranges, const void *config, long mask, shmem_team_t *axes);
int farside_team_split_color(const char *routine, farside_handle parent, int color, int key,
                             const void *config, long mask, shmem_team_t *new_team);
int farside_team_create_strided(const char *routine, farside_handle parent, int start, int stride,
                                int size, shmem_team_t *new_team);

int farside_n_nodes(const char *routine);
/* Gives -1 for a PE that the job lacks. */
int farside_pe_node(const char *routine, int pe);
int farside_numa_domain(const char *routine);

static inline int is_local(const char *routine, int pe) {
    return farside_pe_node(routine, pe) == farside_pe_node(routine, farside_my_pe(routine));
}

static inline int local_pes(const char *routine, int max_pes, int *pes) {
    const farside_handle node = HANDLE(SHMEMX_TEAM_NODE);
    const int size = farside_team_n_pes(routine, node);
    int count = 0;
    for (; count < size && count < max_pes; count++) {
        REQUIRE(routine, pes);
        pes[count] = farside_team_translate_pe(routine, node, count, WORLD);
    }
    return count;
}

void farside_fence_pe(const char *routine, farside_handle ctx, int pe);
void farside_quiet_pe(const char *routine, farside_handle ctx, int pe);
uint64_t farside_mask_swap(const char *routine, farside_handle ctx, void *dest, size_t width,
                           uint64_t mask, uint64_t value, int pe);

/* An array with an offset and a count for each PE of a team. */
struct farside_slices {
    const void *array;
    const size_t *offsets, *counts;
};
#define SLICES(array, offsets, counts) ((struct farside_slices){array, offsets, counts})

int farside_alltoallv(const char *routine, farside_handle team, struct farside_slices dest,
                      struct farside_slices source, size_t width);

void farside_team_set_lock(const char *routine, farside_handle team, volatile long *lock);
int farside_team_test_lock(const char *routine, farside_handle team, volatile long *lock);
void farside_team_clear_lock(const char *routine, farside_handle team, volatile long *lock);

struct farside_usage {
    size_t size, used;
};

void *farside_team_allocate(const char *routine, farside_handle team, size_t count, size_t size,
                            size_t alignment, bool zeroed);
void farside_team_free(const char *routine, farside_handle team, void *block);
struct farside_usage farside_heap_usage(const char *routine, bool of_teams);

#endif
