/* Every proposal under its original name, as C and as C++. It takes 8 PEs. */
#define SHMEMX_PROPOSAL_NAMES
#include <shmemx.h>
#include <stdio.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

static int me, next;

static void fail(int line, const char *condition)
{
    fprintf(stderr, "line %d: PE %d: failed: %s\n", line, me, condition);
    shmem_global_exit(1);
}

static void sets_and_groups(void)
{
    static int64_t mine[8], theirs[8];
    shmem_set_t *thirds, *upper, *either, *both, *rest;
    shmem_group_t *group, *twin, *half, *all;
    CHECK(shmem_create_set_strided(SHMEM_SET_WORLD, 0, 3, 3, &thirds) == 0);
    CHECK(shmem_create_set_range(SHMEM_SET_WORLD, 5, 7, &upper) == 0);
    CHECK(shmem_set_union(thirds, upper, &either) == 0 && shmem_set_size(either) == 5);
    CHECK(shmem_set_intersection(thirds, upper, &both) == 0);
    CHECK(shmem_set_translate(both, 0, SHMEM_SET_WORLD) == 6);
    CHECK(shmem_set_difference(either, both, &rest) == 0 && shmem_set_my_index(SHMEM_SET_EMPTY) < 0);
    for (int i = 0; i < 8; i++)
        mine[i] = 10 * me + i;
    shmem_create_group_from_set(rest, &group);
    shmem_create_group_from_set(SHMEM_SET_WORLD, &all);
    if (shmem_set_my_index(rest) >= 0) {
        CHECK(shmem_group_dup(group, &twin) == 0 && shmem_set_size(shmem_group_set(twin)) == 4);
        shmem_group_broadcast64(theirs, mine, 2, 2, twin);
        CHECK(theirs[1] == 51);
        shmem_group_barrier(twin);
        CHECK(shmem_group_split_color(twin, me < 4, &half) == 0 && shmem_group_size(half) == 2);
        shmem_group_fcollect64(theirs, mine, 1, half);
        CHECK(theirs[1] == (me < 4 ? 30 : 70));
        shmem_group_free(twin);
    }
    shmem_group_barrier(all);
    shmem_group_alltoall64(theirs, mine, 1, all);
    CHECK(theirs[7] == 70 + me);
    shmem_set_free(rest);
}

static void teams(void)
{
    static int64_t value, copy;
    static long sync[SHMEM_BCAST_SYNC_SIZE];
    shmemx_team high = SHMEMX_NULL_TEAM, x, y, z, *axes[] = {&x, &y};
    long ranges[] = {3, 2};
    shmemx_create_strided_team(2, 5, 2, SHMEMX_WORLD_TEAM, &high);
    CHECK((high != SHMEMX_NULL_TEAM) == (me == 2 || me == 7));
    if (high != SHMEMX_NULL_TEAM)
        CHECK(shmemx_team_translate_index(1, high, SHMEMX_WORLD_TEAM) == 7);
    shmemx_destroy_team(high);
    CHECK(shmemx_create_strided_team(1L << 32, 1, 1, SHMEMX_WORLD_TEAM, &high) != 0);

    shmemx_team_2d_split(4, 2, SHMEMX_WORLD_TEAM, &x, &y);
    CHECK(shmemx_team_size(x) == 4 && shmemx_team_translate_index(0, y, SHMEMX_WORLD_TEAM) == me % 4);
    value = me;
    shmem_broadcast64(x, &copy, &value, 1, 3);
    CHECK(copy == (me | 3));
    shmem_barrier_all();
    shmem_broadcast64(&copy, &value, 1, 0, 0, 0, 8, sync);
    CHECK(me == 0 || copy == 0);
    shmemx_team_3d_split(2, 2, 2, SHMEMX_WORLD_TEAM, &x, &y, &z);
    CHECK(shmemx_team_translate_index(1, y, SHMEMX_WORLD_TEAM) == (me | 2));
    CHECK(shmemx_team_translate_index(1, z, SHMEMX_WORLD_TEAM) == (me | 4));
    shmemx_team_axial_split(2, ranges, SHMEMX_WORLD_TEAM, axes);
    CHECK(me < 6 ? shmemx_team_size(x) == 3 && shmemx_team_size(y) == 2 : x == SHMEMX_NULL_TEAM);
}

static void atomics(void)
{
    static int small = 5;
    static long medium = 5;
    static long long large = 5;
    shmem_int_xor(&small, -1, next);
    shmem_long_xor(&medium, 3, next);
    shmem_longlong_xor(&large, 1LL << 40, next);
    shmem_fence_pe(next);
    CHECK(shmem_int_mswap(&small, ~0xf, 0x20, next) == ~5);
    CHECK(shmem_long_mswap(&medium, 2, 0, next) == 6);
    CHECK(shmem_longlong_mswap(&large, 4, 0, next) == (1LL << 40) + 5);
    CHECK(shmem_longlong_mswap(&medium, 1, 1, next) == 4);
    shmem_int_or(&small, 1, next);
    shmem_longlong_and(&large, 0xff, next);
    shmem_quiet_pe(next);
    CHECK(shmem_g(&small, next) == 0x2b && shmem_g(&large, next) == 1);

    CHECK(shmem_swap(&medium, 10L, next) == 5 && shmem_cswap(&medium, 10L, 20L, next) == 10);
    CHECK(shmem_fadd(&medium, 2L, next) == 20 && shmem_finc(&medium, next) == 22);
    shmem_add(&medium, 6L, next);
    shmem_inc(&medium, next);
    shmem_barrier_all();
    CHECK(medium == 30);
}

static void transfers(void)
{
    static short row[8], column[8];
    static char text[4];
    const short values[] = {1, 2, 3, 4};
    const size_t places[] = {0, 1, 2, 3, 4, 5, 6, 7}, ones[] = {1, 1, 1, 1, 1, 1, 1, 1};
    short back[4];
    char letters[2];
    shmemx_request_t request;
    shmem_put(row, values, 2, next);
    shmem_short_put_nbi(row + 2, values + 2, 1, next);
    shmem_iput(row + 4, values, 2, 3, 2, next);
    shmem_p(row + 7, (short)9, next);
    shmem_fence_nbi(&request);
    shmemx_request_wait(&request);
    shmem_iputmem(text, "xy", 2, 1, 2, next);
    shmem_quiet_nbi(&request);
    shmemx_request_wait(&request);
    shmem_get(back, row + 1, 2, next);
    shmem_iget(back + 2, row + 6, 1, 1, 2, next);
    shmem_igetmem(letters, text, 1, 2, 2, next);
    CHECK(back[0] == 2 && back[1] == 3 && back[2] == 4 && back[3] == 9 && letters[1] == 'y');
    shmem_barrier_all();
    CHECK(shmem_alltoallv(SHMEMX_WORLD_TEAM, column, places, ones, row, places, ones) == 0);
    CHECK(column[0] == row[me] && column[7] == row[me]);
}

int main(void)
{
    char old_and_new[_SHMEM_BARRIER_SYNC_SIZE == SHMEM_BARRIER_SYNC_SIZE ? 1 : -1] = {0};
    shmem_init();
    shmem_clear_cache_inv();
    me = shmem_my_pe();
    next = (me + 1) % 8;
    CHECK(shmem_npes() == 8 && old_and_new[0] == 0);
    sets_and_groups();
    teams();
    atomics();
    transfers();
    static int flag;
    shmem_p(&flag, me + 1, next);
    shmem_wait_int(&flag, 0);
    CHECK(flag == (me + 7) % 8 + 1);
    shmem_finalize();
    printf("PE %d passed\n", me);
    return 0;
}
