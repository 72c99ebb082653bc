/* The teams and active sets on which collectives are tested. */
#ifndef GROUPS_H
#define GROUPS_H

#include "buffers.h"

struct group {
    const char *name;
    /* An active set has a team of the same PEs, which the tests use to synchronize. */
    shmem_team_t team;
    bool is_active_set;
    int first, log_stride;
    /* The most bytes to move: only some groups get the large sizes, to save time. */
    size_t limit;
    int size, rank;
    unsigned round;
};

static struct group groups[8];

/* The last arguments of an active-set routine. */
#define ACTIVE_SET(group) (group)->first, (group)->log_stride, (group)->size

static inline int member(const struct group *group, int rank)
{
    return shmem_team_translate_pe(group->team, rank, SHMEM_TEAM_WORLD);
}

static long sync_arrays[32][SHMEM_SYNC_SIZE];
static size_t sync_arrays_used;

static inline void check_sync_arrays(shmem_team_t team)
{
    CHECK(shmem_team_sync(team) == 0);
    EACH(array, sync_arrays)
        EACH(word, *array)
            CHECK(*word == SHMEM_SYNC_VALUE);
    sync_arrays_used = 0;
    CHECK(shmem_team_sync(team) == 0);
}

/* A pSync that no member is still using. */
static inline long *fresh_sync(const struct group *group)
{
    if (sync_arrays_used == LENGTH(sync_arrays))
        check_sync_arrays(group->team);
    return sync_arrays[sync_arrays_used++];
}

static inline void open_groups(void)
{
    enum { MODEST = 70000 };
    EACH(array, sync_arrays)
        EACH(word, *array)
            *word = SHMEM_SYNC_VALUE;
    open_buffers();

    int first = npes > 1;
    shmem_team_t parity = same_parity(), tail = split(SHMEM_TEAM_WORLD, first, 1, npes - first);
    struct group *next = groups;
#define GROUP(NAME, TEAM, ...) *next++ = (struct group){.name = NAME, .team = TEAM, __VA_ARGS__}
    GROUP("the world", SHMEM_TEAM_WORLD, .limit = LARGEST);
    GROUP("the shared team", SHMEM_TEAM_SHARED, .limit = 1100);
    GROUP("the reversed world", reversed_world(), .limit = MODEST);
    GROUP("the even and the odd teams", parity, .limit = MODEST);
    GROUP("the team without PE 0", tail, .limit = 500009);
    GROUP("the active set of all", SHMEM_TEAM_WORLD, .is_active_set = true, .limit = 500009);
    GROUP("the even and the odd active sets", parity, .is_active_set = true, .first = me % 2,
          .log_stride = 1, .limit = MODEST);
    GROUP("the active set without PE 0", tail, .is_active_set = true, .first = first,
          .limit = MODEST);
#undef GROUP
    EACH(group, groups) {
        group->size = shmem_team_n_pes(group->team);
        group->rank = shmem_team_my_pe(group->team);
    }
}

static inline void on_every_group(void (*test)(struct group *))
{
    EACH(group, groups) {
        if (group->team != SHMEM_TEAM_INVALID)
            test(group);
        check_sync_arrays(SHMEM_TEAM_WORLD);
        recycle(SHMEM_TEAM_WORLD);
    }
}

#endif
