/* Crash handlers, the fault-tolerant barrier, shrinking and blanking, on 4 PEs. */
#include "common.h"

static long locks[4], never, flag;

static int start(shmemx_crash_handler_fn_t handler) {
    shmemx_register_crash_handler(handler);
    shmem_init();
    return shmem_my_pe();
}

/* Each survivor is blocked in its own way when PE 3 dies. */
static void breaks(void) {
    const int me = start(breaking);
    shmem_team_t team;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 3, NULL, 0, &team);
    if (me == 3) shmem_set_lock(&locks[0]);
    shmem_barrier_all();
    if (me == 3) usleep(100000), raise(SIGKILL);
    if (me == 0) shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
    if (me == 1) shmem_set_lock(&locks[0]), shmem_clear_lock(&locks[0]);
    if (me == 2) CHECK(shmem_team_sync(team) != 0);
    CHECK(shmemx_error == CODE && heard[3] == 1 && shmemx_pe_crashed(3) && !shmemx_pe_crashed(0));
    CHECK(!shmem_pe_accessible(3) && shmem_pe_accessible(2) && !shmem_ptr(&flag, 3));
    shmem_barrier_all();
    shmem_long_p(&flag, 1, 3);
    shmem_long_p(&flag, 10 + me, (me + 1) % 3);
    CHECK(shmemx_ft_barrier_all() == 1 && shmemx_ft_barrier_all() == 1);
    CHECK(flag == 10 + (me + 2) % 3 && heard[3] == 1 && shmemx_error == CODE);
}

/* The handler runs while the program computes, and leaves waits among the living alone. */
static void reports(void) {
    const int me = start(reporting);
    lose(0);
    while (me == 1 && !shmemx_error) continue;
    if (me == 1) usleep(50000), shmem_long_p(&flag, 1, 2), shmem_long_p(&flag, 1, 3);
    if (me != 1) shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1), CHECK(flag == 1);
    CHECK(shmemx_ft_barrier_all() == 1 && shmemx_error == CODE && heard[0] == 1);
}

static void waits_for_the_dead(void) {
    start(reporting);
    lose(1);
    shmem_barrier_all();
}

static void abort_with_42(int npes, int *pes) {
    note(npes, pes);
    shmemx_crash_handler_abort(42);
}

static void aborts(void) {
    start(abort_with_42);
    lose(2);
    pause();
}

static void one_is_unprepared(void) {
    if (start(breaking) == 1) shmemx_register_crash_handler(NULL);
    lose(2);
    pause();
}

static void count_under_every_lock(int npes) {
    static long counts[4];
    memset(counts, 0, sizeof counts);
    shmem_barrier_all();
    for (int round = 0; round < 20; round++)
        for (int i = 0; i < 4; i++) {
            shmem_set_lock(&locks[i]);
            shmem_long_p(&counts[i], shmem_long_g(&counts[i], 0) + 1, 0);
            shmem_clear_lock(&locks[i]);
        }
    shmem_barrier_all();
    for (int i = 0; i < 4; i++) CHECK(shmem_long_g(&counts[i], 0) == 20 * npes);
    shmem_barrier_all();
}

/* The locks have their homes on all four PEs. The dead PE's come free, and a survivor keeps its own. */
static void keeps_locks_through(int (*repair)(void)) {
    const int me = shmem_my_pe();
    for (int i = 0; i < 4; i++)
        if (me == (i % 2 ? 1 : 3)) shmem_set_lock(&locks[i]);
    lose(1);
    if (me == 0) shmem_set_lock(&locks[0]);
    await_error();
    CHECK(repair() == 0 && shmemx_error == 0);
    if (me != 3) CHECK(shmem_test_lock(&locks[0]) == 1 && shmem_test_lock(&locks[2]) == 1);
    shmem_barrier_all();
    if (me == 3) shmem_clear_lock(&locks[0]), shmem_clear_lock(&locks[2]);
    count_under_every_lock(3);
}

static void shrinks(void) {
    const int was = start(breaking);
    long *block = shmem_calloc(1, sizeof *block);
    shmem_team_t odd;
    shmem_ctx_t context = SHMEM_CTX_INVALID;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 2, 2, NULL, 0, &odd);
    if (was % 2) shmem_team_create_ctx(odd, 0, &context);
    keeps_locks_through(shmemx_ftshrink);
    const int me = shmem_my_pe();
    CHECK(shmem_n_pes() == 3 && me == was - (was > 1) && !shmemx_pe_crashed(1));
    shmem_long_p(block, was, (me + 1) % 3);
    shmem_barrier_all();
    CHECK(*block == (me == 0 ? 3 : 2 * me - 2) && sum_over(SHMEM_TEAM_WORLD, was) == 5);
    if (was == 3) {
        CHECK(shmem_team_n_pes(odd) == 1 && shmem_team_translate_pe(odd, 0, SHMEM_TEAM_WORLD) == 2);
        CHECK(sum_over(odd, 9) == 9 && shmem_ctx_long_g(context, block, 0) == 2);
    }
    static long sync[SHMEM_BARRIER_SYNC_SIZE];
    shmem_barrier(0, 0, 3, sync);

    /* The handler speaks in the new numbers, and only one PE has got as far as this allocation. */
    lose(2);
    await_error();
    if (me == 0) CHECK(shmem_malloc(100) != NULL);
    CHECK(heard[2] == 1 && shmemx_ftshrink() == 0 && shmem_n_pes() == 2);
    long *later = shmem_malloc(sizeof *later);
    shmem_long_p(later, me, 1 - me);
    shmem_barrier_all();
    CHECK(*later == 1 - me);
    shmem_free(later);
}

static void blanks(void) {
    const int me = start(breaking);
    keeps_locks_through(shmemx_ftblank);
    CHECK(shmem_n_pes() == 4 && shmem_my_pe() == me && shmemx_pe_crashed(1));
    CHECK(shmemx_ft_barrier_all() == 0 && sum_over(SHMEM_TEAM_WORLD, me) == 5);
    long got = -1;
    shmem_long_p(&flag, 5, 1);
    shmem_long_atomic_inc(&flag, 1);
    shmem_long_get(&got, &flag, 1, 1);
    CHECK(got == -1);
    for (size_t n = 1; n <= 4096; n *= 4096) {
        long *from = shmem_malloc(4 * n * sizeof *from), *to = shmem_malloc(4 * n * sizeof *to);
        for (size_t i = 0; i < 4 * n; i++) from[i] = 10 * me + (long)(i / n), to[i] = -1;
        shmem_barrier_all();
        shmem_long_broadcast(SHMEM_TEAM_WORLD, to, from, n, 1);
        CHECK(to[0] == -1);
        shmem_long_fcollect(SHMEM_TEAM_WORLD, to, from, n);
        for (long i = 0; i < 4; i++) CHECK(to[i * n + n - 1] == (i == 1 ? -1 : 10 * i));
        shmem_long_alltoall(SHMEM_TEAM_WORLD, to, from, n);
        for (long i = 0; i < 4; i++) CHECK(to[i * n + n - 1] == (i == 1 ? -1 : 10 * i + me));
        shmem_long_broadcast(SHMEM_TEAM_WORLD, to, from, n, 2);
        CHECK(to[n - 1] == 20);
        shmem_free(from), shmem_free(to);
    }
    shmem_team_t last;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, 3, NULL, 0, &last);
    if (me > 1) CHECK(shmem_team_my_pe(last) == me - 1 && sum_over(last, me) == 5);
}

/* A shrink removes the blanks, whether or not it also has a crash to repair. */
static void shrinks_after_blanks(void) {
    const int was = start(breaking);
    lose(1);
    await_error();
    CHECK(shmemx_ftblank() == 0 && shmemx_ftshrink() == 0 && shmem_n_pes() == 3);
    CHECK(shmem_my_pe() == was - (was > 1) && sum_over(SHMEM_TEAM_WORLD, was) == 5);
    lose(0);
    await_error();
    CHECK(shmemx_ftblank() == 0);
    lose(1);
    await_error();
    CHECK(shmemx_ftshrink() == 0 && shmem_n_pes() == 1 && !shmemx_pe_crashed(0));
}

static void (*forbidden)(void);

static void overreach(int npes, int *pes) {
    note(npes, pes);
    forbidden();
}

static void calls_in_the_handler(void (*call)(void)) {
    forbidden = call;
    start(overreach);
    lose(1);
    pause();
}

static void agree(void) { shmemx_ft_barrier_all(); }

static void handler_agrees(void) { calls_in_the_handler(agree); }

static void handler_meets(void) { calls_in_the_handler(shmem_barrier_all); }

static void handler_finalizes(void) { calls_in_the_handler(shmem_finalize); }

/* PEs 0 and 1, the root and its heir, die at odd moments while the others keep agreeing. */
static void agrees(void) {
    const int me = start(reporting);
    static long history[2];
    CHECK(shmemx_ft_barrier_all() == 0);
    if (me < 2) ualarm(20000 + 300 * me, 0);
    for (int dead = 0; dead < 2;) {
        dead = shmemx_ft_barrier_all();
        CHECK(heard[0] + heard[1] >= dead);
        history[dead > 0] += dead < 2;
    }
    CHECK(shmemx_ftshrink() == 0);
    for (int i = 0; i < 2; i++) CHECK(sum_over(SHMEM_TEAM_WORLD, history[i]) == 2 * history[i]);
}

static void dies_in_finalize(void) {
    const int me = start(reporting);
    CHECK(shmemx_ft_barrier_all() == 0);
    if (me == 2) ualarm(20000, 0);
    if (me == 3) await_error();
}

int main(int argc, char **argv) {
    static const struct scenario all[] = {
        {"breaks", breaks},   {"reports", reports},   {"waits_for_the_dead", waits_for_the_dead},
        {"aborts", aborts},   {"shrinks", shrinks},   {"one_is_unprepared", one_is_unprepared},
        {"blanks", blanks},   {"agrees", agrees},     {"dies_in_finalize", dies_in_finalize},
        {"shrinks_after_blanks", shrinks_after_blanks}, {"handler_agrees", handler_agrees},
        {"handler_meets", handler_meets},               {"handler_finalizes", handler_finalizes},
    };
    return run_scenario(all, argv[argc - 1]);
}
