/* Making, querying and destroying teams. */
#include "check.h"

/* Checks by a collective that the team is `size` PEs of the world, from `first` by `stride`. */
static void check_team(shmem_team_t team, int first, int stride, int size)
{
    static int gathered[MAX_PES];
    int rank = -1;
    for (int i = 0; i < size; i++)
        if (first + i * stride == me)
            rank = i;
    CHECK((team == SHMEM_TEAM_INVALID) == (rank < 0));
    CHECK(shmem_team_my_pe(team) == rank);
    CHECK(shmem_team_n_pes(team) == (rank < 0 ? -1 : size));
    CHECK(shmem_team_translate_pe(SHMEM_TEAM_WORLD, me, team) == rank);
    if (rank < 0)
        return;

    int members = 0;
    for (int pe = 0; pe < npes; pe++)
        members += shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, team) >= 0;
    CHECK(members == size);
    CHECK(shmem_team_translate_pe(team, -1, SHMEM_TEAM_WORLD) == -1);
    CHECK(shmem_team_translate_pe(team, size, SHMEM_TEAM_WORLD) == -1);

    memset(gathered, -1, sizeof gathered);
    CHECK(shmem_team_sync(team) == 0);
    CHECK(shmem_int_fcollect(team, gathered, &me, 1) == 0);
    for (int i = 0; i < size; i++) {
        CHECK(gathered[i] == first + i * stride);
        CHECK(shmem_team_translate_pe(team, i, SHMEM_TEAM_WORLD) == gathered[i]);
        CHECK(shmem_team_translate_pe(SHMEM_TEAM_WORLD, gathered[i], team) == i);
    }
}

static void predefined_teams(void)
{
    check_team(SHMEM_TEAM_WORLD, 0, 1, npes);

    shmem_team_t shared = SHMEM_TEAM_SHARED;
    int size = shmem_team_n_pes(shared), rank = shmem_team_my_pe(shared);
    CHECK(0 <= rank && rank < size && size <= npes);
    CHECK(shmem_team_translate_pe(shared, rank, SHMEM_TEAM_WORLD) == me);
    shmem_team_t last = split(shared, size - 1, 1, 1);
    check_team(last, shmem_team_translate_pe(shared, size - 1, SHMEM_TEAM_WORLD), 1, 1);
    shmem_team_destroy(last);
}

static void the_invalid_team(void)
{
    shmem_team_t none = SHMEM_TEAM_INVALID, x = SHMEM_TEAM_WORLD, y = SHMEM_TEAM_WORLD;
    shmem_team_config_t config = {.num_contexts = 77};
    CHECK(none != SHMEM_TEAM_WORLD && none != SHMEM_TEAM_SHARED);
    CHECK(shmem_team_my_pe(none) == -1 && shmem_team_n_pes(none) == -1);
    CHECK(shmem_team_translate_pe(none, 0, SHMEM_TEAM_WORLD) == -1);
    CHECK(shmem_team_translate_pe(SHMEM_TEAM_WORLD, 0, none) == -1);
    CHECK(shmem_team_get_config(none, SHMEM_TEAM_NUM_CONTEXTS, &config) != 0);
    CHECK(config.num_contexts == 77);
    CHECK(shmem_team_split_2d(none, 1, NULL, 0, &x, NULL, 0, &y) != 0 && x == none && y == none);
    x = SHMEM_TEAM_WORLD;
    CHECK(shmem_team_split_strided(none, 0, 1, 1, NULL, 0, &x) != 0 && x == none);
    shmem_team_destroy(none);
}

static void every_strided_split(void)
{
    shmem_team_t reversed = reversed_world();
    for (int first = 0; first < npes; first++) {
        for (int stride = -3; stride <= 3; stride++) {
            for (int size = 1, last = first; 0 <= last && last < npes; size++, last += stride) {
                DOING("the split (%d, %d, %d)", first, stride, size);
                shmem_team_t team = split(SHMEM_TEAM_WORLD, first, stride, size);
                shmem_team_t mirror = split(reversed, first, stride, size);
                check_team(team, first, stride, size);
                check_team(mirror, npes - 1 - first, -stride, size);
                shmem_team_destroy(team);
                shmem_team_destroy(mirror);
                if (stride == 0)
                    break;
            }
        }
    }
    shmem_team_destroy(reversed);
}

/* The parent is `size` PEs of the world, from `first` by `stride`. */
static void every_grid_of(shmem_team_t parent, int first, int stride, int size)
{
    int rank = shmem_team_my_pe(parent);
    for (int asked = 1; asked <= size + 2; asked++) {
        int xrange = asked == size + 2 ? INT_MAX : asked, width = asked < size ? asked : size;
        int x = rank % width, row_start = rank - x;
        shmem_team_t row, column;
        DOING("a grid of %d PEs, %d wide", size, xrange);
        CHECK(shmem_team_split_2d(parent, xrange, NULL, 0, &row, NULL, 0, &column) == 0);
        check_team(row, first + row_start * stride, stride,
                   size - row_start < width ? size - row_start : width);
        check_team(column, first + x * stride, width * stride, (size - x + width - 1) / width);
        for (int i = 0; i < shmem_team_n_pes(row); i++)
            CHECK(shmem_team_translate_pe(row, i, column) == (i == x ? rank / width : -1));
        shmem_team_destroy(row);
        shmem_team_destroy(column);
    }
}

static void every_grid(void)
{
    shmem_team_t reversed = reversed_world(), parity = same_parity();
    every_grid_of(SHMEM_TEAM_WORLD, 0, 1, npes);
    every_grid_of(reversed, npes - 1, -1, npes);
    every_grid_of(parity, me % 2, 2, shmem_team_n_pes(parity));
    shmem_team_destroy(reversed);
    shmem_team_destroy(parity);
}

static int contexts_of(shmem_team_t team)
{
    shmem_team_config_t config = {.num_contexts = -1};
    CHECK(shmem_team_get_config(team, 0, NULL) == 0);
    CHECK(shmem_team_get_config(team, 0, &config) == 0 && config.num_contexts == -1);
    CHECK(shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &config) == 0);
    shmem_team_destroy(team);
    return config.num_contexts;
}

static void configurations(void)
{
    const shmem_team_config_t three = {.num_contexts = 3}, five = {.num_contexts = 5};
    const long mask = SHMEM_TEAM_NUM_CONTEXTS;
    shmem_team_t world = SHMEM_TEAM_WORLD, x, y;
    CHECK(shmem_team_split_strided(world, 0, 1, npes, &three, mask, &x) == 0);
    CHECK(contexts_of(x) == 3);
    CHECK(shmem_team_split_strided(world, 0, 1, npes, &three, 0, &x) == 0);
    CHECK(contexts_of(x) == 0);
    CHECK(shmem_team_split_2d(world, 2, &three, mask, &x, &five, mask, &y) == 0);
    CHECK(contexts_of(x) == 3 && contexts_of(y) == 5);
    CHECK(shmem_team_split_2d(world, 2, &three, 0, &x, &five, mask, &y) == 0);
    CHECK(contexts_of(x) == 0 && contexts_of(y) == 5);
}

static void children_outlive_their_parents(void)
{
    shmem_team_t team = reversed_world();
    for (int depth = 0; depth < 20; depth++) {
        shmem_team_t child = split(team, npes - 1, -1, npes);
        shmem_team_destroy(team);
        team = child;
        check_team(team, depth % 2 ? npes - 1 : 0, depth % 2 ? -1 : 1, npes);
    }
    shmem_team_destroy(team);
}

/* PEs that have made different numbers of teams must still agree on the heap and on new teams. */
static void uneven_histories(void)
{
    shmem_team_t parity = same_parity(), extra[5];
    int size = shmem_team_n_pes(parity), count = me % 2 ? 5 : 1;
    for (int i = 0; i < count; i++)
        extra[i] = split(parity, 0, 1, size);

    int *block = must(shmem_malloc(sizeof *block));
    shmem_int_p(block, me, right);
    shmem_barrier_all();
    CHECK(*block == left);
    shmem_free(block);

    shmem_team_t all = reversed_world();
    check_team(all, npes - 1, -1, npes);
    for (int i = 0; i < count; i++) {
        check_team(extra[i], me % 2, 2, size);
        shmem_team_destroy(extra[i]);
    }
    shmem_team_destroy(all);
    shmem_team_destroy(parity);
}

enum { MANY = 2100 };

/* Team i of many is all the PEs from some first one. */
static void sum_on(shmem_team_t team, int i, int *total)
{
    static int mine;
    int first = i % npes;
    CHECK((team != SHMEM_TEAM_INVALID) == (me >= first));
    if (me < first)
        return;
    mine = i + me;
    CHECK(shmem_int_sum_reduce(team, total, &mine, 1) == 0);
    CHECK(*total == (npes - first) * (2 * i + first + npes - 1) / 2);
}

/* Thousands are live at once, then new teams of other members take the place of some. */
static void thousands_of_teams(void)
{
    static shmem_team_t teams[MANY];
    static int totals[2][MANY];
    for (int i = 0; i < MANY; i++)
        teams[i] = split(SHMEM_TEAM_WORLD, i % npes, 1, npes - i % npes);
    for (int i = 0; i < MANY; i++)
        sum_on(teams[i], i, &totals[0][i]);
    for (int i = 0; i < MANY; i += 7) {
        shmem_team_destroy(teams[i]);
        teams[i] = split(SHMEM_TEAM_WORLD, (i + 1) % npes, 1, npes - (i + 1) % npes);
        sum_on(teams[i], i + 1, &totals[1][i]);
    }
    EACH(team, teams)
        shmem_team_destroy(*team);
}

/* A root may leave a broadcast, and go on to destroy the team, before the others have entered. */
static void teams_are_destroyed_straight_after_use(void)
{
    static int value, received[100];
    for (int i = 0; i < (int)LENGTH(received); i++) {
        shmem_team_t team = reversed_world();
        if (i % 10 == 0 && me == 0)
            dawdle(300);
        value = 100 * i + me;
        CHECK(shmem_int_broadcast(team, &received[i], &value, 1, 0) == 0);
        shmem_team_destroy(team);
        CHECK(received[i] == 100 * i + npes - 1);
    }
}

int main(void)
{
    start();
    RUN(predefined_teams);
    RUN(the_invalid_team);
    RUN(every_strided_split);
    RUN(every_grid);
    RUN(configurations);
    RUN(children_outlive_their_parents);
    RUN(uneven_histories);
    RUN(thousands_of_teams);
    RUN(teams_are_destroyed_straight_after_use);
    return finish();
}
