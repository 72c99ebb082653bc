/* Sets and groups, on any number of PEs. Sets are checked against bit masks. */
#include "../conformance/check.h"

#include <pthread.h>
#include <shmemx.h>

enum { THREADS = 4, LIVE = 2000 };

static uint64_t everyone(void) { return (1ull << npes) - 1; }
static int count(uint64_t mask) { return __builtin_popcountll(mask); }
static int index_in(uint64_t mask, int pe) { return mask >> pe & 1 ? count(mask & ((1ull << pe) - 1)) : -1; }

static shmemx_set_t *set_of(uint64_t mask)
{
    shmemx_set_t *set = SHMEMX_SET_EMPTY;
    for (int pe = npes - 1; pe >= 0; pe--) {
        if (!(mask >> pe & 1))
            continue;
        shmemx_set_t *one, *before = set;
        CHECK(shmemx_create_set_range(SHMEMX_SET_WORLD, pe, pe, &one) == 0);
        CHECK(shmemx_set_union(before, one, &set) == 0);
        shmemx_set_free(one);
        shmemx_set_free(before);
    }
    return set;
}

static void expect_set(shmemx_set_t *set, uint64_t mask)
{
    CHECK(shmemx_set_size(set) == count(mask));
    CHECK(shmemx_set_my_index(set) == index_in(mask, me));
    for (int pe = 0; pe < npes; pe++) {
        int index = index_in(mask, pe);
        CHECK(shmemx_set_translate(SHMEMX_SET_WORLD, pe, set) == index);
        CHECK(shmemx_set_translate(set, index, SHMEMX_SET_WORLD) == (index < 0 ? -1 : pe));
    }
    CHECK(shmemx_set_translate(set, count(mask), SHMEMX_SET_WORLD) == -1);
    shmemx_set_free(set);
}

static shmemx_group_t *group_of(uint64_t mask)
{
    shmemx_set_t *set = set_of(mask);
    shmemx_group_t *group = SHMEMX_GROUP_WORLD;
    CHECK(shmemx_create_group_from_set(set, &group) == 0);
    CHECK((group != NULL) == (mask >> me & 1));
    shmemx_set_free(set);
    return group;
}

/* `slot` keeps threads apart. */
static void expect_group(shmemx_group_t *group, uint64_t mask, int slot)
{
    static uint64_t mine[THREADS], all[THREADS];
    expect_set(shmemx_group_set(group), mask);
    CHECK(shmemx_group_size(group) == count(mask));
    CHECK(shmem_team_my_pe(shmemx_group_team(group)) == index_in(mask, me));
    mine[slot] = 1ull << me;
    CHECK(shmem_uint64_sum_reduce(shmemx_group_team(group), &all[slot], &mine[slot], 1) == 0);
    CHECK(all[slot] == mask);
}

static void algebra(void)
{
    expect_set(SHMEMX_SET_WORLD, everyone());
    expect_set(SHMEMX_SET_EMPTY, 0);
    for (int round = 0; round < 50; round++) {
        uint64_t x = hash(round, 0) & everyone(), y = hash(round, 1) & everyone(), alternate = 0;
        shmemx_set_t *a = set_of(x), *b = set_of(y), *made;
        CHECK(shmemx_set_union(a, b, &made) == 0);
        expect_set(made, x | y);
        CHECK(shmemx_set_intersection(a, b, &made) == 0);
        expect_set(made, x & y);
        CHECK(shmemx_set_difference(a, b, &made) == 0);
        expect_set(made, x & ~y);
        for (int pe = 0; pe < npes; pe++)
            alternate |= (uint64_t)(index_in(x, pe) % 2 == 1) << pe;
        CHECK(shmemx_create_set_strided(a, 1, 2, count(x) / 2, &made) == 0);
        expect_set(made, alternate);
        expect_set(a, x);
        expect_set(b, y);
    }
}

#define REFUSED(call) (made = SHMEMX_SET_WORLD, CHECK((call) != 0 && made == NULL))

static void refusals(void)
{
    shmemx_set_t *made, *freed = set_of(1), *world = SHMEMX_SET_WORLD;
    shmemx_set_free(freed);
    shmemx_set_t *successor = set_of(1);
    REFUSED(shmemx_create_set_range(world, 0, npes, &made));
    REFUSED(shmemx_create_set_range(world, -1, 0, &made));
    REFUSED(shmemx_create_set_range(world, 1, 0, &made));
    REFUSED(shmemx_create_set_range(SHMEMX_SET_EMPTY, 0, 0, &made));
    REFUSED(shmemx_create_set_strided(world, 0, npes, 2, &made));
    REFUSED(shmemx_create_set_strided(world, 0, -1, 2, &made));
    REFUSED(shmemx_create_set_strided(world, 0, 0, 2, &made));
    REFUSED(shmemx_create_set_strided(world, 0, 1, -1, &made));
    REFUSED(shmemx_create_set_strided(world, 0, INT_MAX, INT_MAX, &made));
    REFUSED(shmemx_create_set_strided(freed, 0, 1, 1, &made));
    REFUSED(shmemx_set_union(world, freed, &made));
    REFUSED(shmemx_set_intersection(NULL, world, &made));
    CHECK(shmemx_set_size(freed) == -1 && shmemx_set_my_index(freed) == -1);
    shmemx_set_free(successor);

    shmemx_group_t *group = group_of(everyone()), *other = group;
    shmemx_set_t *its_set = shmemx_group_set(group);
    shmemx_group_free(group);
    CHECK(shmemx_create_group_from_set(freed, &other) != 0 && other == NULL);
    CHECK(shmemx_group_dup(group, &other) != 0 && shmemx_group_split_color(NULL, 0, &other) != 0);
    CHECK(shmemx_group_size(group) == -1 && shmemx_set_size(its_set) == -1);
    CHECK(shmemx_group_set(group) == NULL && shmemx_group_team(NULL) == SHMEM_TEAM_INVALID);
    CHECK(group_of(0) == NULL);
    shmemx_group_free(NULL);
}

#define COLLECTIVES(BITS)                                                                     \
    do {                                                                                      \
        static uint##BITS##_t source[MAX_PES], dest[MAX_PES * MAX_PES];                       \
        for (int i = 0; i < size; i++)                                                        \
            source[i] = 100 * index + i;                                                      \
        shmemx_group_broadcast##BITS(dest, source, 1, size - 1, group);                       \
        CHECK((int)dest[0] == 100 * (size - 1));                                              \
        shmemx_group_barrier(group);                                                          \
        shmemx_group_alltoall##BITS(dest, source, 1, group);                                  \
        for (int i = 0; i < size; i++)                                                        \
            CHECK((int)dest[i] == 100 * i + index);                                           \
        shmemx_group_barrier(group);                                                          \
        shmemx_group_fcollect##BITS(dest, source, 1, group);                                  \
        for (int i = 0; i < size; i++)                                                        \
            CHECK((int)dest[i] == 100 * i);                                                   \
        shmemx_group_barrier(group);                                                          \
        shmemx_group_collect##BITS(dest, source, index + 1, group);                           \
        for (int i = 0, at = 0; i < size; i++)                                                \
            for (int j = 0; j <= i; j++)                                                      \
                CHECK((int)dest[at++] == 100 * i + j);                                        \
    } while (0)

/* Each PE skips the groups that it is not in, so overlapping ones are being created at once. */
static void overlapping(void)
{
    for (int round = 0; round < 24; round++) {
        uint64_t mask = hash(round / 2, 2) & everyone();
        shmemx_group_t *group = group_of(mask);
        if (group == NULL)
            continue;
        expect_group(group, mask, 0);
        int size = count(mask), index = index_in(mask, me);
        COLLECTIVES(32);
        COLLECTIVES(64);
        shmemx_group_free(group);
    }
}

/* PE 0 makes no call until the others have created and used their group. */
static void members_alone(void)
{
    static int done, before;
    if (me == 0) {
        while (npes > 1 && !__atomic_load_n(&done, __ATOMIC_ACQUIRE))
            dawdle(100);
        return;
    }
    shmem_int_p(&before, 1, right == 0 ? 1 : right);
    shmemx_group_t *group = group_of(everyone() - 1);
    CHECK(before == 1);
    expect_group(group, everyone() - 1, 0);
    shmemx_group_free(group);
    if (me == 1)
        shmem_int_atomic_set(&done, 1, 0);
    shmem_quiet();
}

static void derived(void)
{
    uint64_t mask = everyone() & ~2ull, same_color = 0;
    shmemx_group_t *group = group_of(mask), *copy, *part;
    if (group == NULL)
        return;
    CHECK(shmemx_group_dup(group, &copy) == 0 && copy != group);
    shmemx_group_free(group);
    expect_group(copy, mask, 0);
    CHECK(shmemx_group_split_color(copy, me % 3 - 1, &part) == 0);
    CHECK((part == NULL) == (me % 3 == 0));
    for (int pe = me % 3; pe < npes; pe += 3)
        same_color |= 1ull << pe;
    if (part != NULL)
        expect_group(part, mask & same_color, 0);
    shmemx_group_free(part);
    shmemx_group_free(copy);
}

static void ready_made(void)
{
    static int anywhere;
    uint64_t node = 0, domain = 0;
    for (int pe = 0; pe < npes; pe++)
        node |= (uint64_t)(shmem_ptr(&anywhere, pe) != NULL) << pe;
    anywhere = shmemx_my_numa_domain();
    shmem_barrier_all();
    for (int pe = 0; pe < npes; pe++)
        domain |= (uint64_t)(shmem_int_g(&anywhere, pe) == anywhere) << pe;
    expect_group(SHMEMX_GROUP_WORLD, everyone(), 0);
    expect_group(SHMEMX_GROUP_NODE, node, 0);
    expect_group(SHMEMX_GROUP_NUMA, node & domain, 0);
}

static void *create_in_thread(void *argument)
{
    int slot = (int)(intptr_t)argument;
    /* Each thread has a set of its own, unless the job is too small. */
    uint64_t mask = everyone() & ~(1ull << slot);
    for (int round = 0; round < 20 && slot <= npes; round++) {
        shmemx_group_t *group = group_of(mask);
        if (group != NULL)
            expect_group(group, mask, slot);
        shmemx_group_free(group);
    }
    return NULL;
}

/* Which thread pairs with which is open, so the groups are only compared afterwards. */
static void *create_of_all(void *group)
{
    *(shmemx_group_t **)group = group_of(everyone());
    shmemx_group_barrier(*(shmemx_group_t **)group);
    shmemx_group_free(*(shmemx_group_t **)group);
    return NULL;
}

static void threads(void)
{
    pthread_t ids[THREADS];
    shmemx_group_t *groups[THREADS];
    for (intptr_t slot = 0; slot < THREADS; slot++)
        CHECK(pthread_create(&ids[slot], NULL, create_in_thread, (void *)slot) == 0);
    EACH(id, ids)
        pthread_join(*id, NULL);
    shmem_barrier_all();
    for (int slot = 0; slot < THREADS; slot++)
        CHECK(pthread_create(&ids[slot], NULL, create_of_all, &groups[slot]) == 0);
    EACH(id, ids)
        pthread_join(*id, NULL);
    CHECK(groups[0] != NULL && groups[0] != groups[1]);
}

static long shared_kibibytes(void)
{
    char line[256];
    long kibibytes = -1;
    FILE *status = must(fopen("/proc/self/status", "r"));
    while (fgets(line, sizeof line, status) && sscanf(line, "RssShmem: %ld", &kibibytes) != 1) {
    }
    fclose(status);
    CHECK(kibibytes >= 0);
    return kibibytes;
}

static void thousands(void)
{
    static shmemx_group_t *groups[LIVE];
    long after[2];
    for (int round = 0; round < 2; round++) {
        EACH(group, groups)
            CHECK(shmemx_create_group_from_set(SHMEMX_SET_WORLD, group) == 0);
        expect_group(groups[0], everyone(), 0);
        expect_group(groups[LIVE - 1], everyone(), 0);
        EACH(group, groups)
            shmemx_group_free(*group);
        shmem_barrier_all();
        after[round] = shared_kibibytes();
    }
    /* Without reuse, every group would touch a page or more. */
    CHECK(after[1] - after[0] < LIVE);
}

int main(int argc, char **argv)
{
    int provided;
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
    find_neighbours();
    if (argc > 1 && strcmp(argv[1], "thousands") == 0) {
        RUN(thousands);
        return finish();
    }
    RUN(algebra);
    RUN(refusals);
    RUN(overlapping);
    RUN(members_alone);
    RUN(derived);
    RUN(ready_made);
    RUN(threads);
    return finish();
}
