/* The blocking proposals, on any number of PEs. */
#include "../conformance/check.h"

#include <shmemx.h>
#include <sys/wait.h>
#include <unistd.h>

/* Checks that `team` is exactly these PEs in this order and that it works, and destroys it. */
static void expect_team(shmem_team_t team, const int *pes, int size)
{
    static int mine, all[MAX_PES];
    CHECK(shmem_team_n_pes(team) == size);
    mine = me;
    CHECK(shmem_int_fcollect(team, all, &mine, 1) == 0);
    CHECK(memcmp(all, pes, size * sizeof *pes) == 0);
    CHECK(pes[shmem_team_my_pe(team)] == me);
    shmem_team_destroy(team);
}

/* The grid holds the reversed world's first PEs, with the first axis changing fastest. */
static void expect_grid(const shmem_team_t *axes, const int *ranges, int dimensions)
{
    long cells = 1, step = 1, position = npes - 1 - me;
    for (int axis = 0; axis < dimensions; axis++)
        cells = cells > npes ? cells : cells * ranges[axis];
    for (int axis = 0; axis < dimensions; step = step > npes ? step : step * ranges[axis], axis++) {
        int pes[MAX_PES], size = 0;
        if (position >= cells) {
            CHECK(axes[axis] == SHMEM_TEAM_INVALID);
            continue;
        }
        for (long other = 0; other < npes && other < cells; other++)
            if (other % step == position % step &&
                other / step / ranges[axis] == position / step / ranges[axis])
                pes[size++] = npes - 1 - (int)other;
        expect_team(axes[axis], pes, size);
    }
}

static void grids(void)
{
    shmem_team_t parent = reversed_world(), axes[6];
    shmem_team_config_t config = {.num_contexts = 3}, found;
    const int shapes[][6] = {{2, 2, 2, 1, 1, 1}, {3, 1, 2, 2, 1, 2}, {1, 1, 1, 1, 1, 3},
                             {2, INT_MAX, INT_MAX, INT_MAX, INT_MAX, 2}};
    EACH(shape, shapes) {
        const int *ranges = *shape;
        DOING("a grid of %d by %d", ranges[0], ranges[1]);
        CHECK(shmemx_team_split_axial(parent, 6, ranges, NULL, 0, axes) == 0);
        expect_grid(axes, ranges, 6);
        CHECK(shmemx_team_split_3d(parent, ranges[0], ranges[1], NULL, 0, &axes[0], NULL, 0, &axes[1],
                                   &config, SHMEM_TEAM_NUM_CONTEXTS, &axes[2]) == 0);
        CHECK(shmem_team_get_config(axes[2], SHMEM_TEAM_NUM_CONTEXTS, &found) == 0);
        CHECK(found.num_contexts == 3);
        expect_grid(axes, (int[]){ranges[0], ranges[1], npes}, 3);
    }
    CHECK(shmemx_team_split_axial(parent, 2, (int[]){2, 0}, NULL, 0, axes) != 0);
    CHECK(axes[0] == SHMEM_TEAM_INVALID && axes[1] == SHMEM_TEAM_INVALID);
    CHECK(shmemx_team_split_axial(parent, 0, shapes[0], NULL, 0, axes) != 0);
    CHECK(shmemx_team_split_axial(SHMEM_TEAM_INVALID, 2, shapes[0], NULL, 0, axes) != 0);
    shmem_team_destroy(parent);
}

static void colors(void)
{
    shmem_team_t team;
    int pes[MAX_PES], size = 0, color = me == 2 ? SHMEMX_COLOR_UNDEFINED : me % 2;
    /* Keys fall in pairs, and a tie keeps the parent's order. */
    CHECK(shmemx_team_split_color(SHMEM_TEAM_WORLD, color, -(me / 4), NULL, 0, &team) == 0);
    for (int block = MAX_PES / 4; block >= 0; block--)
        for (int pe = 4 * block; pe < 4 * block + 4 && pe < npes; pe++)
            if (pe != 2 && pe % 2 == color)
                pes[size++] = pe;
    if (me == 2)
        CHECK(team == SHMEM_TEAM_INVALID);
    else
        expect_team(team, pes, size);
}

static void members_alone(void)
{
    shmem_team_t team;
    int pes[MAX_PES], size = (npes + 1) / 2;
    CHECK(shmemx_team_create_strided(SHMEM_TEAM_WORLD, 0, 1, npes + 1, &team) != 0);
    if ((npes - 1 - me) % 2)
        return;
    for (int index = 0; index < size; index++)
        pes[index] = npes - 1 - 2 * index;
    CHECK(shmemx_team_create_strided(SHMEM_TEAM_WORLD, npes - 1, -2, size, &team) == 0);
    expect_team(team, pes, size);
}

static void locality(int nodes)
{
    static int node;
    int pes[MAX_PES], local = 0, listed = shmemx_local_pes(MAX_PES, pes);
    node = shmemx_my_node();
    shmem_barrier_all();
    CHECK(shmemx_n_nodes() == nodes && 0 <= node && node < nodes);
    for (int pe = 0; pe < npes; pe++) {
        CHECK(shmemx_pe_node(pe) == shmem_int_g(&node, pe));
        CHECK(shmemx_pe_is_local(pe) == (shmem_ptr(&node, pe) != NULL));
        if (shmemx_pe_is_local(pe))
            CHECK(pes[local++] == pe);
    }
    CHECK(local == listed && local == shmemx_local_npes() && shmemx_local_pes(1, pes) == 1);
    CHECK(shmemx_pe_node(npes) == -1 && shmemx_pe_node(-1) == -1 && !shmemx_pe_is_local(npes));
    CHECK(shmem_team_n_pes(SHMEMX_TEAM_NODE) == local && shmem_team_sync(SHMEMX_TEAM_NUMA) == 0);
}

static void ordering(void)
{
    enum { BYTES = 1 << 20 };
    static int flag, relayed;
    unsigned char *data = must(shmem_calloc(BYTES, 1)), *source = must(malloc(BYTES));
    shmem_team_t reversed = reversed_world();
    shmem_ctx_t ctx;
    CHECK(shmem_team_create_ctx(reversed, 0, &ctx) == 0);
    for (int round = 1; round <= 4; round++) {
        memset(source, round, BYTES);
        shmem_ctx_t way = round % 2 ? SHMEM_CTX_DEFAULT : ctx;
        int target = round % 2 ? right : npes - 1 - right;
        shmem_ctx_putmem_nbi(way, data, source, BYTES, target);
        if (round == 1)
            shmemx_fence_pe(right);
        else if (round == 2)
            shmemx_ctx_fence_pe(ctx, target);
        else if (round == 3)
            shmemx_quiet_pe(right);
        else
            shmemx_ctx_quiet_pe(ctx, target);
        /* After a quiet, the source is free, and the news may take any way. */
        if (round > 2) {
            memset(source, 0, BYTES);
            __atomic_store_n(&relayed, round, __ATOMIC_RELEASE);
            while (shmem_int_atomic_fetch(&relayed, left) != round)
                dawdle(50);
        } else {
            shmem_ctx_int_atomic_set(way, &flag, round, target);
            shmem_int_wait_until(&flag, SHMEM_CMP_EQ, round);
        }
        CHECK(all_bytes_are(data, BYTES, round));
        shmem_ctx_quiet(ctx);
        shmem_barrier_all();
    }
    shmem_team_destroy(reversed);
    shmem_free(data);
    free(source);
}

/* Each PE changes its own two bits of one word, and nobody else's change may be lost. */
static void mask_swap(void)
{
    static uint64_t word;
    static int narrow[2] = {-1, -1};
    uint64_t mask = 3ull << 2 * me, expected = 0;
    for (uint64_t round = 1; round <= 201; round++) {
        uint64_t old = shmemx_atomic_mask_swap(&word, mask, ~mask | round % 4 << 2 * me, 0);
        CHECK((old & mask) >> 2 * me == (round - 1) % 4);
    }
    CHECK(shmemx_ctx_int_atomic_mask_swap(SHMEM_CTX_DEFAULT, narrow, INT_MIN | 6, 2, right) == -1);
    shmem_barrier_all();
    for (int pe = 0; pe < npes; pe++)
        expected |= 1ull << 2 * pe;
    CHECK(shmem_uint64_g(&word, 0) == expected);
    CHECK(narrow[0] == (INT_MAX & ~4) && narrow[1] == -1);
}

static void strided_bytes(void)
{
    static char remote[12] = "...........";
    char back[8] = ".......";
    shmemx_iputmem(remote, "a-b-c", 3, 2, 3, right);
    shmemx_ibputmem(remote + 1, "12-34", 6, 3, 2, 2, right);
    shmem_barrier_all();
    CHECK(strcmp(remote, "a12b..c34..") == 0);
    shmemx_igetmem(back, remote, 1, 3, 3, left);
    shmemx_ibgetmem(back + 3, remote + 1, 2, 6, 2, 2, left);
    CHECK(strcmp(back, "abc1234") == 0);
}

static size_t share(int from, int to, size_t scale) { return hash(from, to) % 4 * scale; }

static void exchange_shares(shmem_team_t team, size_t scale)
{
    int size = shmem_team_n_pes(team), rank = shmem_team_my_pe(team);
    size_t room = (3 * scale + 1) * npes, ends[2] = {0, 0}, offsets[2][2 * MAX_PES], counts[2][2 * MAX_PES];
    long *source = must(shmem_malloc(room * sizeof(long))), *dest = must(shmem_calloc(room, sizeof(long)));
    /* Slices are in reverse order, with a gap after each. */
    for (int peer = size - 1; peer >= 0; peer--) {
        counts[0][peer] = share(rank, peer, scale);
        counts[1][peer] = share(peer, rank, scale);
        for (int side = 0; side < 2; side++) {
            offsets[side][peer] = ends[side];
            ends[side] += counts[side][peer] + 1;
        }
        for (size_t i = 0; i < counts[0][peer]; i++)
            source[offsets[0][peer] + i] = (long)hash(rank * 100 + peer, i);
    }
    CHECK(shmemx_alltoallv(team, dest, offsets[1], counts[1], source, offsets[0], counts[0]) == 0);
    memset(source, 0, room * sizeof(long));
    for (int peer = 0; peer < size; peer++) {
        for (size_t i = 0; i < counts[1][peer]; i++)
            CHECK(dest[offsets[1][peer] + i] == (long)hash(peer * 100 + rank, i));
        CHECK(dest[offsets[1][peer] + counts[1][peer]] == 0);
    }
    shmem_free(dest);
    shmem_free(source);
}

static void alltoallv(void)
{
    shmem_team_t teams[] = {reversed_world(), same_parity()};
    EACH(team, teams) {
        exchange_shares(*team, 0);
        exchange_shares(*team, 1);
        exchange_shares(*team, 20000);
        shmem_team_destroy(*team);
    }
    CHECK(shmemx_alltoallvmem(SHMEM_TEAM_INVALID, NULL, NULL, NULL, NULL, NULL, NULL) != 0);
}

static void locks(void)
{
    static long lock, total;
    shmem_team_t team = same_parity();
    int first = me % 2;
    /* Disjoint teams hold the same variable at once. */
    if (me == first)
        shmemx_team_set_lock(team, &lock);
    shmem_barrier_all();
    if (me != first)
        CHECK(shmemx_team_test_lock(team, &lock) == 1);
    shmem_barrier_all();
    if (me == first)
        shmemx_team_clear_lock(team, &lock);
    for (int round = 0; round < 40; round++) {
        if (round % 2 || shmemx_team_test_lock(team, &lock))
            shmemx_team_set_lock(team, &lock);
        shmem_long_p(&total, shmem_long_g(&total, first) + 1, first);
        shmemx_team_clear_lock(team, &lock);
    }
    shmem_barrier_all();
    CHECK(shmem_long_g(&total, first) == 40 * shmem_team_n_pes(team));
    shmem_team_destroy(team);
}

/* Each member writes the whole block of the next, in one piece, and then it is a collective's. */
static void use_block(shmem_team_t team, unsigned char *block, size_t bytes)
{
    int size = shmem_team_n_pes(team), rank = shmem_team_my_pe(team);
    int next = shmem_team_translate_pe(team, (rank + 1) % size, SHMEM_TEAM_WORLD);
    unsigned char *source = memset(must(malloc(bytes)), next + 1, bytes);
    shmem_putmem(block, source, bytes, next);
    shmem_quiet();
    shmem_team_sync(team);
    CHECK(all_bytes_are(block, bytes, me + 1));
    CHECK(shmem_uchar_g(block + bytes - 1, next) == next + 1 && shmem_addr_accessible(block, next));
    shmem_team_sync(team);
    CHECK(shmem_uchar_max_reduce(team, block, block, bytes) == 0);
    CHECK(all_bytes_are(block, bytes, block[0]) && block[0] > me);
    memset(block, me + 1, bytes);
    free(source);
}

static void team_memory(void)
{
    shmem_team_t parity = same_parity(), world = SHMEM_TEAM_WORLD;
    size_t bytes = me % 2 ? 300000 : 1000, used = shmemx_heap_used();
    char *before = must(shmem_malloc(100));
    CHECK(shmemx_heap_used() >= used + 100 && shmemx_heap_used() < used + 200);
    shmem_free(before);
    CHECK(shmemx_heap_used() == used && shmemx_team_heap_used() == 0);

    /* The two halves leave different holes, which a block of the whole team must avoid. */
    unsigned char *hole = must(shmemx_team_malloc(parity, me % 2 ? 64 : 200000));
    unsigned char *own = must(shmemx_team_malloc(parity, bytes));
    use_block(parity, own, bytes);
    shmemx_team_free(parity, hole);
    unsigned char *common = must(shmemx_team_align(world, 1 << 16, 70000));
    CHECK((uintptr_t)common % (1 << 16) == 0 && shmemx_team_heap_used() >= bytes + 70000);
    use_block(world, common, 70000);
    CHECK(all_bytes_are(own, bytes, me + 1));

    pid_t child = fork();
    if (child == 0)
        _exit(common[69999]++ == me + 1 ? 0 : 1);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0 && common[69999] == me + 1);

    /* The world's allocator has noticed nothing. */
    CHECK(shmem_malloc(100) == before && shmemx_heap_used() < used + 200);
    shmem_free(before);
    shmemx_team_free(world, common);
    shmemx_team_free(parity, own);
    unsigned char *zeros = must(shmemx_team_calloc(world, 400, 1000));
    CHECK(all_bytes_are(zeros, 400000, 0));
    shmemx_team_free(world, zeros);
    shmemx_team_free(world, NULL);
    CHECK(shmemx_team_heap_used() == 0 && shmemx_team_malloc(world, 0) == NULL);
    CHECK(shmemx_team_malloc(world, shmemx_team_heap_size() + 1) == NULL);
    CHECK(shmemx_team_calloc(world, SIZE_MAX, 2) == NULL);
    CHECK(shmemx_team_malloc(SHMEM_TEAM_INVALID, 8) == NULL);
    CHECK(shmem_malloc(shmemx_heap_size() + 64) == NULL);
    shmem_free(must(shmem_malloc(shmemx_heap_size() - used)));
    shmem_team_destroy(parity);
}

int main(int argc, char **argv)
{
    start();
    RUN(grids);
    RUN(colors);
    RUN(members_alone);
    locality(argc > 1 ? atoi(argv[1]) : 1);
    RUN(ordering);
    RUN(mask_swap);
    RUN(strided_bytes);
    RUN(alltoallv);
    RUN(locks);
    RUN(team_memory);
    return finish();
}
