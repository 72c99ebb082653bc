/* Catching up, and resilient runs, on 4 PEs. */
#include "common.h"

static long lock, arrivals, direct, size, seed;

static int is_replacement(void) { return shmemx_pe_my_incarnation() > 1; }

/* The set-up frees, moves and shrinks blocks, and takes their size from a broadcast. */
static void catches_up(void) {
    shmemx_register_crash_handler(breaking);
    shmem_init();
    const int me = shmem_my_pe(), right = (me + 1) % 4;
    if (!is_replacement()) seed = 1000 + me;
    shmem_long_broadcast(SHMEM_TEAM_WORLD, &size, &seed, 1, 2);
    CHECK(size == 1002 && shmem_malloc((size_t)1 << 60) == NULL);
    long *temporary = shmem_malloc(1 << 20), *moved = shmem_malloc(64), *shrunk = shmem_calloc(size, 80);
    long *freed_later = shmem_malloc(64), *grown_later = shmem_malloc(64);
    memset(temporary, 1, 1 << 20), memset(shrunk, 2, size * 80);
    shmem_long_p(temporary, 1, right);
    shmem_free(temporary);
    moved = shmem_realloc(moved, size * sizeof *moved);
    shrunk = shmem_realloc(shrunk, 64);
    long *zeros = shmem_calloc(size, 8);
    CHECK(zeros[0] == 0 && zeros[size - 1] == 0);

    shmem_team_t gone, row, column;
    shmem_ctx_t gone_context, context;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 4, NULL, 0, &gone);
    shmem_team_create_ctx(gone, 0, &gone_context);
    CHECK(shmem_team_my_pe(gone) == me && sum_over(gone, me) == 6);
    shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, NULL, 0, &row, NULL, 0, &column);
    shmem_team_create_ctx(column, 0, &context);
    shmem_team_destroy(gone);

    long *neighbours = shmem_ptr(&direct, me ^ 1);
    shmem_set_lock(&lock);
    shmem_long_atomic_inc(&arrivals, right);
    if (neighbours) ++*neighbours;
    shmem_clear_lock(&lock);
    shmem_long_wait_until(&arrivals, SHMEM_CMP_EQ, 1);
    shmem_barrier_all();

    if (is_replacement()) {
        CHECK(shmem_long_g(&seed, 0) == 1000);
    } else {
        shmem_free(freed_later);
        grown_later = shmem_realloc(grown_later, 1 << 16);
        for (int i = 0; i < 1500; i++) {
            shmem_team_split_strided(row, 0, 1, 2, NULL, 0, &gone);
            shmem_team_destroy(gone);
        }
    }
    for (int deaths = shmemx_pe_my_incarnation() - 1; deaths <= 2; deaths++) {
        CHECK(shmemx_ftreplace() == 0 && shmemx_error == 0 && !shmemx_pe_crashed(3));
        CHECK(shmem_n_pes() == 4 && shmemx_pe_my_incarnation() == (me == 3 ? 1 + deaths : 1));
        CHECK(me == 3 || (arrivals == 1 && direct == (neighbours != NULL) && heard[3] == deaths));
        long *blocks[] = {moved, shrunk, zeros, grown_later, shmem_malloc(8)};
        for (int i = 0; i < 5; i++) shmem_long_p(blocks[i], 10 * i + me, right);
        shmem_barrier_all();
        for (int i = 0; i < 5; i++) CHECK(*blocks[i] == 10 * i + (me + 3) % 4);
        CHECK(sum_over(row, me) == (me < 2 ? 1 : 5) && sum_over(column, me) == 2 + me % 2 * 2);
        CHECK(shmem_ctx_long_g(context, moved, 1) == 1 + me % 2);
        shmem_set_lock(&lock), shmem_clear_lock(&lock);
        if (deaths < 2) lose(3), await_error();
    }
    shmem_free(grown_later), shmem_free(moved);
    shmem_team_destroy(row);
}

static void needs_a_result_that_was_not_kept(void) {
    shmemx_register_crash_handler(breaking);
    shmem_init();
    char *big = shmem_calloc(2, 1 << 20);
    shmem_broadcastmem(SHMEM_TEAM_WORLD, big, big, 2 << 20, 0);
    if (!is_replacement()) lose(1), await_error();
    shmemx_ftreplace();
}

static void never_joins(void) {
    shmemx_register_crash_handler(breaking);
    shmem_init();
    if (!is_replacement()) lose(1), await_error(), shmemx_ftreplace();
}

static struct {
    long step, total, *block;
    shmem_team_t team;
} state;
static long *early, entries;

/* After its checkpoint, this frees and destroys what the rollback must bring back. */
static void churn(void *victim) {
    entries++;
    if (state.step == 0) {
        state.block = shmem_calloc(1, sizeof(long));
        shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 4, NULL, 0, &state.team);
        state.step = 1;
        shmemx_checkpoint();
    }
    const int me = shmem_my_pe();
    shmem_long_p(state.block, me, (me + 1) % 4), shmem_long_p(early, me, (me + 1) % 4);
    shmem_barrier_all();
    state.total += sum_over(state.team, *state.block + *early);
    shmem_free(state.block), shmem_free(early);
    shmem_team_destroy(state.team);
    if (me == 0) shmem_set_lock(&lock);
    shmem_barrier_all();
    if (!is_replacement() && (*(int *)victim == me || *(int *)victim < 0)) raise(SIGKILL);
    /* Only a jump ends this loop, in which every call is inline. */
    while (entries == 1 && !is_replacement()) shmem_long_atomic_inc(&arrivals, me);
    if (me == 0) shmem_clear_lock(&lock);
}

static void rolls_back_after_losing(int victim) {
    shmem_init();
    early = shmem_malloc(sizeof *early);
    shmemx_protect("state", &state, sizeof state);
    CHECK(shmemx_run_resilient(churn, &victim) == 0 && shmemx_error == 0);
    CHECK(state.total == 12 && entries == (is_replacement() ? 1 : 2));
}

static void rolls_back(void) { rolls_back_after_losing(2); }

static void die_too(int npes, int *pes) {
    note(npes, pes);
    raise(SIGKILL);
}

static void loses_everyone(void) {
    /* Otherwise the first death could take a PE out of the body before its own. */
    if (!is_replacement()) shmemx_register_crash_handler(die_too);
    rolls_back_after_losing(-1);
}

static void first_phase(void *unused) {
    (void)unused;
    CHECK(!is_replacement());
    shmem_free(shmem_malloc(8));
    state.total = sum_over(SHMEM_TEAM_WORLD, 1);
}

static void second_phase(void *block) {
    if (shmem_my_pe() == 1 && !is_replacement()) exit(3);
    shmemx_ft_barrier_all();
    shmem_long_p(block, state.total, (shmem_my_pe() + 1) % 4);
    shmem_barrier_all();
    state.total += *(long *)block;
}

static void has_two_phases(void) {
    shmem_init();
    shmemx_protect("state", &state, sizeof state);
    shmemx_run_resilient(first_phase, NULL);
    CHECK(sum_over(SHMEM_TEAM_WORLD, 5) == 20);
    shmemx_run_resilient(second_phase, shmem_malloc(sizeof(long)));
    CHECK(state.total == 8);
}

static void crashes_after_the_run(void) {
    shmem_init();
    shmemx_run_resilient(first_phase, NULL);
    lose(0);
    shmem_barrier_all();
}

/* Only the survivors reallocate and free. The replacement fills each block to its first size. */
static void follows_any_history(void) {
    enum { BLOCKS = 40 };
    shmemx_register_crash_handler(breaking);
    shmem_init();
    long *blocks[BLOCKS];
    char is_freed[BLOCKS] = {0};
    unsigned dice = 1;
    for (int i = 0; i < BLOCKS; i++) {
        const int words = 1 + rand_r(&dice) % 800;
        blocks[i] = shmem_malloc(words * sizeof(long));
        for (int word = 0; word < words; word++) blocks[i][word] = i;
    }
    for (int turn = 0; turn < 200; turn++) {
        const int i = rand_r(&dice) % BLOCKS, words = rand_r(&dice) % 12 ? 1 + rand_r(&dice) % 800 : 0;
        if (!is_freed[i] && !is_replacement()) blocks[i] = shmem_realloc(blocks[i], words * sizeof(long));
        is_freed[i] |= words == 0;
    }
    if (!is_replacement()) lose(2), await_error();
    CHECK(shmemx_ftreplace() == 0);
    for (int i = 0; i < BLOCKS; i++) CHECK(is_freed[i] || shmem_long_g(blocks[i], 2) == i);
}

static long *spare;

static void swap_buffers(void *unused) {
    (void)unused;
    while (state.step < 6) {
        shmem_barrier_all();
        long *const next = spare;
        *next = shmem_long_g(state.block, (shmem_my_pe() + 1) % 4) + 1;
        spare = state.block, state.block = next;
        shmemx_protect("current", state.block, sizeof(long));
        if (state.step == 3 && shmem_my_pe() == 1 && !is_replacement()) raise(SIGKILL);
        if (++state.step % 3 == 0) shmemx_checkpoint();
    }
}

static void moves_a_name(void) {
    shmem_init();
    state.block = shmem_calloc(1, sizeof(long)), spare = shmem_calloc(1, sizeof(long));
    shmemx_protect("state", &state, sizeof state);
    shmemx_protect("spare", &spare, sizeof spare);
    shmemx_protect("current", state.block, sizeof(long));
    shmemx_run_resilient(swap_buffers, NULL);
    CHECK(*state.block == 6);
}

static void dawdle(int npes, int *pes) {
    breaking(npes, pes);
    usleep(300000);
}

/* PE 1 dies after its body, and so after it has told the others that it knows of no crash. */
static void await_replacement(void *unused) {
    (void)unused;
    const int me = shmem_my_pe();
    if (me == 1 && !is_replacement()) ualarm(200000, 0);
    if (me == 1 && is_replacement()) shmem_long_p(&direct, 1, 0);
    if (me == 0) shmem_long_wait_until(&direct, SHMEM_CMP_EQ, 1), state.total = direct;
}

static void has_a_slow_handler(void) {
    shmemx_register_crash_handler(dawdle);
    shmem_init();
    shmemx_protect("state", &state, sizeof state);
    shmemx_run_resilient(await_replacement, NULL);
    CHECK(state.total == (shmem_my_pe() == 0));
}

int main(int argc, char **argv) {
    static const struct scenario all[] = {
        {"catches_up", catches_up},
        {"needs_a_result_that_was_not_kept", needs_a_result_that_was_not_kept},
        {"never_joins", never_joins},
        {"rolls_back", rolls_back},
        {"loses_everyone", loses_everyone},
        {"has_two_phases", has_two_phases},
        {"crashes_after_the_run", crashes_after_the_run},
        {"has_a_slow_handler", has_a_slow_handler},
        {"follows_any_history", follows_any_history},
        {"moves_a_name", moves_a_name},
    };
    return run_scenario(all, argv[argc - 1]);
}
