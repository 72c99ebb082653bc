/* Barriers and the collectives that move data, on teams and active sets. They run back to back, and
 * each PE overwrites its source as soon as a call returns. */
#include "groups.h"
#include "types.h"

enum form { BROADCAST, COLLECT, FCOLLECT, ALLTOALL, ALLTOALLS, FORMS };
static const char *const form_names[] = {"broadcast", "collect", "fcollect", "alltoall",
                                         "alltoalls"};

struct call {
    const struct group *group;
    enum form form;
    void *dest;
    const void *source;
    size_t count, dest_stride, source_stride;
    int root;
};

#define CALLER(NAME, INVOKE, PREFIX, SUFFIX) \
    static void call_##NAME(const struct call *c) \
    { \
        switch (c->form) { \
        case BROADCAST: INVOKE(PREFIX##broadcast##SUFFIX, c->count, c->root); break; \
        case COLLECT: INVOKE(PREFIX##collect##SUFFIX, c->count); break; \
        case FCOLLECT: INVOKE(PREFIX##fcollect##SUFFIX, c->count); break; \
        case ALLTOALL: INVOKE(PREFIX##alltoall##SUFFIX, c->count); break; \
        default: INVOKE(PREFIX##alltoalls##SUFFIX, c->dest_stride, c->source_stride, c->count); \
        } \
    }
#define ON_TEAM(NAME, ...) CHECK(shmem_##NAME(c->group->team, c->dest, c->source, __VA_ARGS__) == 0)
#define ON_ACTIVE_SET(NAME, ...) \
    shmem_##NAME(c->dest, c->source, __VA_ARGS__, ACTIVE_SET(c->group), fresh_sync(c->group))
#define TYPED_CALLER(N, T) CALLER(N, ON_TEAM, N##_, )
RMA_TYPES(TYPED_CALLER)
CALLER(mem, ON_TEAM, , mem)
CALLER(32, ON_ACTIVE_SET, , 32)
CALLER(64, ON_ACTIVE_SET, , 64)

static const struct family {
    const char *name;
    size_t width;
    bool for_active_sets;
    void (*call)(const struct call *);
} families[] = {
#define TYPED_FAMILY(N, T) {#N, sizeof(T), false, call_##N},
    {"mem", 1, false, call_mem}, {"32", 4, true, call_32}, {"64", 8, true, call_64},
    RMA_TYPES(TYPED_FAMILY)};

/* In a collect, members give everything, nothing, one element or a half, in turns. */
static size_t contribution(const struct group *group, enum form form, int rank, size_t count)
{
    const size_t shares[] = {count, 0, count > 0, count / 2};
    return form == COLLECT ? shares[hash(group->round, rank) % LENGTH(shares)] : count;
}

/* Fills `expected` with what this PE should receive, in a destination of `bytes`. */
static void expect(const struct call *call, size_t count, size_t width, size_t bytes)
{
    const struct group *group = call->group;
    memset(expected, BLANK, bytes);
    if (call->form == BROADCAST) {
        if (!group->is_active_set || group->rank != call->root)
            memcpy(expected, noise(member(group, call->root), group->round), bytes);
        return;
    }
    unsigned char *next = expected;
    for (int rank = 0; rank < group->size; rank++) {
        const unsigned char *data = noise(member(group, rank), group->round);
        size_t given = contribution(group, call->form, rank, count);
        if (call->form >= ALLTOALL)
            data += group->rank * count * call->source_stride * width;
        if (call->form == ALLTOALLS)
            for (size_t i = 0; i < given; i++)
                memcpy(next + i * call->dest_stride * width,
                       data + i * call->source_stride * width, width);
        else
            memcpy(next, data, given * width);
        next += given * call->dest_stride * width;
    }
}

/* Does nothing if the buffers would exceed the group's limit. */
static void collective(struct group *group, const struct family *family, enum form form,
                       size_t count)
{
    unsigned round = ++group->round;
    bool strided = form == ALLTOALLS;
    struct call call = {.group = group, .form = form,
                        .count = contribution(group, form, group->rank, count),
                        .dest_stride = strided ? 1 + hash(round, 2) % 4 : 1,
                        .source_stride = strided ? 1 + hash(round, 3) % 4 : 1,
                        .root = hash(round, 4) % group->size};
    size_t width = family->width, all = count * group->size;
    size_t dest_bytes = span(call.dest_stride, 1, form == BROADCAST ? count : all, width);
    size_t source_bytes = span(call.source_stride, 1, form >= ALLTOALL ? all : call.count, width);
    if (dest_bytes > group->limit || (strided && source_bytes > group->limit))
        return;

    enum region region = hash(round, 5) % REGIONS;
    unsigned char *source = sources[hash(round, 6) % REGIONS] + skew(round, 1, width);
    DOING("%s %s of %zu on %s, %s, root %d, strides %zu and %zu", family->name, form_names[form],
          count, group->name, region_names[region], call.root, call.dest_stride,
          call.source_stride);
    call.dest = fresh(group->team, region, dest_bytes, skew(round, 0, width));
    call.source = memcpy(source, noise(me, round), source_bytes);
    expect(&call, count, width, dest_bytes);
    family->call(&call);
    CHECK(memcmp(source, noise(me, round), source_bytes) == 0);
    memset(source, 0, source_bytes);
    check_as_expected(call.dest, dest_bytes);
}

static void every_routine(struct group *group)
{
    EACH(family, families) {
        if (family->for_active_sets != group->is_active_set)
            continue;
        for (enum form form = 0; form < FORMS; form++) {
            collective(group, family, form, 1);
            collective(group, family, form, 13);
            DOING("%s %s of nothing on %s", family->name, form_names[form], group->name);
            family->call(&(struct call){.group = group, .form = form, .dest_stride = 1,
                                        .source_stride = 1});
        }
    }
}

static void every_size(struct group *group)
{
    EACH_SIZE(bytes, group->limit) {
        const struct family *family = &families[group->is_active_set ? 1 + bytes % 2 : 0];
        size_t count = (bytes + family->width - 1) / family->width;
        for (enum form form = 0; form < FORMS; form++) {
            /* The large sizes are totals, since every member's share would not fit. */
            bool is_total = bytes > 200000 && form != BROADCAST;
            size_t share = bytes / family->width / group->size;
            if (form != ALLTOALLS || bytes < 20000)
                collective(group, family, form, is_total ? share : count);
        }
    }
}

/* A root need not wait, so it may get far ahead of a member that is late. */
static void root_runs_ahead(struct group *group)
{
    enum { CALLS = 300 };
    const struct family *family = &families[group->is_active_set ? 2 : 0];
    DOING("broadcasts ahead of a late member of %s", group->name);
    for (size_t bytes = 8; bytes <= 512; bytes *= 8) {
        unsigned char *dest = fresh(group->team, HEAP, CALLS * bytes, 0);
        if (group->rank == group->size - 1)
            dawdle(1000);
        for (size_t i = 0; i < CALLS; i++) {
            memcpy(sources[GLOBAL], noise(me, 0) + i * bytes, bytes);
            family->call(&(struct call){.group = group, .form = BROADCAST, .dest = dest + i * bytes,
                                        .source = sources[GLOBAL], .count = bytes / family->width});
        }
        if (group->is_active_set && group->rank == 0)
            memset(expected, BLANK, CALLS * bytes);
        else
            memcpy(expected, noise(member(group, 0), 0), CALLS * bytes);
        check_as_expected(dest, CALLS * bytes);
    }
}

/* Nobody may leave a round before everybody has counted it. A barrier completes the count itself,
 * and a sync needs a quiet. */
static void synchronization(struct group *group)
{
    enum { ROUNDS = 60 };
    static long arrivals[LENGTH(groups)];
    long *count = &arrivals[group - groups], *sync = fresh_sync(group);
    int first = member(group, 0);
    for (long round = 1; round <= ROUNDS; round++) {
        bool barrier = round > ROUNDS / 2;
        DOING("%s %ld on %s", barrier ? "barrier" : "sync", round, group->name);
        if (round % 10 == 0 && round / 10 % group->size == group->rank)
            dawdle(500);
        shmem_long_atomic_inc(count, first);
        if (group->is_active_set && barrier) {
            shmem_barrier(ACTIVE_SET(group), sync);
        } else if (group->team == SHMEM_TEAM_WORLD && barrier) {
            shmem_barrier_all();
        } else {
            shmem_quiet();
            if (group->is_active_set)
                shmem_sync(ACTIVE_SET(group), sync);
            else if (group->team == SHMEM_TEAM_WORLD && round % 2)
                shmem_sync_all();
            else
                CHECK(shmem_team_sync(group->team) == 0);
        }
        long seen = shmem_long_atomic_fetch(count, first);
        CHECK(round * group->size <= seen && seen < (round + 1) * group->size);
        if (round == ROUNDS / 2)
            sync = fresh_sync(group);
    }
}

/* Overlapping teams take turns, with nothing between their collectives. */
static void teams_interleave(void)
{
    enum { ROUNDS = 30 };
    static int mine, gathered[ROUNDS][LENGTH(groups)][MAX_PES];
    for (int round = 0; round < ROUNDS; round++) {
        EACH(group, groups) {
            if (group->is_active_set || group->team == SHMEM_TEAM_INVALID)
                continue;
            int *dest = gathered[round][group - groups];
            int base = 1000 * round + 100 * (group - groups);
            mine = base + me;
            CHECK(shmem_int_fcollect(group->team, dest, &mine, 1) == 0);
            for (int rank = 0; rank < group->size; rank++)
                CHECK(dest[rank] == base + member(group, rank));
        }
    }
}

/* Programs commonly broadcast a variable onto itself. */
static void broadcast_in_place(struct group *group)
{
    const struct family *family = &families[group->is_active_set ? 2 : 0];
    for (size_t bytes = 8; bytes <= group->limit; bytes *= 16) {
        int root = ++group->round % group->size;
        DOING("broadcast of %zu bytes in place on %s", bytes, group->name);
        unsigned char *buffer = fresh(group->team, group->round % REGIONS, bytes, 8);
        memcpy(expected, noise(member(group, root), group->round), bytes);
        if (group->rank == root)
            memcpy(buffer, expected, bytes);
        family->call(&(struct call){.group = group, .form = BROADCAST, .dest = buffer,
                                    .source = buffer, .count = bytes / family->width,
                                    .root = root});
        check_as_expected(buffer, bytes);
    }
}

int main(void)
{
    start();
    open_groups();

    on_every_group(synchronization);
    on_every_group(every_routine);
    on_every_group(every_size);
    on_every_group(root_runs_ahead);
    on_every_group(broadcast_in_place);
    RUN(teams_interleave);
    return finish();
}
