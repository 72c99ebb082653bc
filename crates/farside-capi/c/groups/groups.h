/* The entry points for sets and groups. A group's handle is its team's. */
#ifndef FARSIDE_GROUPS_H
#define FARSIDE_GROUPS_H

#include "../wrapper.h"

#include <farside/x/groups.h>

int farside_set_strided(const char *routine, shmemx_set_t *parent, int start, int stride, int size,
                        shmemx_set_t **set);
int farside_set_range(const char *routine, shmemx_set_t *parent, int low, int high,
                      shmemx_set_t **set);
int farside_set_union(const char *routine, shmemx_set_t *a, shmemx_set_t *b, shmemx_set_t **set);
int farside_set_intersection(const char *routine, shmemx_set_t *a, shmemx_set_t *b,
                             shmemx_set_t **set);
int farside_set_difference(const char *routine, shmemx_set_t *a, shmemx_set_t *b,
                           shmemx_set_t **set);
int farside_set_size(const char *routine, shmemx_set_t *set);
int farside_set_translate(const char *routine, shmemx_set_t *from, int index, shmemx_set_t *to);
void farside_set_free(const char *routine, shmemx_set_t *set);

int farside_group_create(const char *routine, shmemx_set_t *set, shmemx_group_t **group);
int farside_group_split(const char *routine, shmemx_group_t *parent, int color,
                        shmemx_group_t **group);
int farside_group_dup(const char *routine, shmemx_group_t *group, shmemx_group_t **copy);
int farside_group_size(const char *routine, shmemx_group_t *group);
shmemx_set_t *farside_group_set(const char *routine, shmemx_group_t *group);
shmem_team_t farside_group_team(const char *routine, shmemx_group_t *group);
void farside_group_free(const char *routine, shmemx_group_t *group);

/* The team for a collective that has no status in which to report a null group. */
static inline farside_handle members(const char *routine, shmemx_group_t *group) {
    if (group == NULL)
        farside_reject(routine, "group is null: only the PEs of a group may call its collectives");
    return HANDLE(group);
}

#endif
