/* Making and destroying contexts, and sessions on them. */
#include "check.h"

static shmem_team_t team_of(shmem_ctx_t ctx)
{
    shmem_team_t team;
    CHECK(shmem_ctx_get_team(ctx, &team) == 0);
    return team;
}

/* Destroying a context completes its operations. */
static void every_option(void)
{
    static int inbox[8], fetched;
    static const int constant = 42;
    for (int i = 0; i < 8; i++) {
        long options = (i & 1 ? SHMEM_CTX_SERIALIZED : 0) | (i & 2 ? SHMEM_CTX_PRIVATE : 0) |
                       (i & 4 ? SHMEM_CTX_NOSTORE : 0);
        shmem_ctx_t ctx;
        DOING("the options %ld", options);
        CHECK(shmem_ctx_create(options, &ctx) == 0);
        CHECK(ctx != SHMEM_CTX_INVALID && ctx != SHMEM_CTX_DEFAULT);
        CHECK(team_of(ctx) == SHMEM_TEAM_WORLD);
        int message = me + 1;
        fetched = 0;
        shmem_ctx_int_put_nbi(ctx, &inbox[i], &message, 1, right);
        shmem_ctx_int_get_nbi(ctx, &fetched, &constant, 1, right);
        shmem_ctx_destroy(ctx);
        CHECK(fetched == 42);
        shmem_sync_all();
        CHECK(inbox[i] == left + 1);
    }
}

static void predefined_contexts(void)
{
    shmem_ctx_t none = SHMEM_CTX_INVALID, ctx = SHMEM_CTX_DEFAULT;
    shmem_team_t team = SHMEM_TEAM_WORLD;
    CHECK(team_of(SHMEM_CTX_DEFAULT) == SHMEM_TEAM_WORLD);
    CHECK(shmem_ctx_get_team(none, &team) != 0 && team == SHMEM_TEAM_INVALID);
    CHECK(shmem_team_create_ctx(SHMEM_TEAM_INVALID, 0, &ctx) != 0 && ctx == none);

    /* The specification defines each of these to do nothing. */
    shmem_ctx_fence(none);
    shmem_ctx_quiet(none);
    shmem_ctx_session_start(none, SHMEM_CTX_SESSION_BATCH, NULL, 0);
    shmem_ctx_destroy(none);
}

static void contexts_number_pes_as_their_teams_do(void)
{
    /* The team of the first PEs numbers them as the world does, but has fewer. */
    shmem_team_t teams[] = {SHMEM_TEAM_WORLD, SHMEM_TEAM_SHARED, reversed_world(), same_parity(),
                            split(SHMEM_TEAM_WORLD, 0, 1, (npes + 1) / 2),
                            split(SHMEM_TEAM_WORLD, npes - 1, 0, 1)};
    static int inboxes[LENGTH(teams)][MAX_PES], counts[LENGTH(teams)];
    EACH(team, teams) {
        if (*team == SHMEM_TEAM_INVALID)
            continue;
        int *inbox = inboxes[team - teams], *count = &counts[team - teams];
        int size = shmem_team_n_pes(*team), rank = shmem_team_my_pe(*team);
        shmem_ctx_t ctx;
        DOING("a context on team %td", team - teams);
        CHECK(shmem_team_create_ctx(*team, SHMEM_CTX_PRIVATE, &ctx) == 0 && team_of(ctx) == *team);
        for (int pe = 0; pe < size; pe++) {
            int in_world = shmem_team_translate_pe(*team, pe, SHMEM_TEAM_WORLD);
            CHECK(shmem_ctx_int_g(ctx, &me, pe) == in_world);
            shmem_ctx_int_p(ctx, &inbox[rank], 100 * me + in_world, pe);
            shmem_ctx_int_atomic_add(ctx, count, pe + 1, pe);
        }
        shmem_ctx_quiet(ctx);
        CHECK(shmem_team_sync(*team) == 0);
        CHECK(*count == size * (rank + 1));
        for (int pe = 0; pe < size; pe++)
            CHECK(inbox[pe] == 100 * shmem_team_translate_pe(*team, pe, SHMEM_TEAM_WORLD) + me);
        shmem_ctx_destroy(ctx);
    }
}

static void destroying_a_team_destroys_its_contexts(void)
{
    static int inbox[50];
    EACH(slot, inbox) {
        shmem_team_t team = reversed_world();
        shmem_ctx_t ctx;
        CHECK(shmem_team_create_ctx(team, 0, &ctx) == 0);
        shmem_ctx_int_p(ctx, slot, me + 1, npes - 1 - right);
        shmem_team_destroy(team);
        shmem_sync_all();
        CHECK(*slot == left + 1);
    }
}

/* Creation is not collective, so each PE makes a different number. */
static void many_contexts(void)
{
    enum { MANY = 1000 };
    static shmem_ctx_t contexts[MANY + MAX_PES];
    static long count;
    shmem_team_t reversed = reversed_world();
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < MANY + me; i++)
            CHECK(shmem_team_create_ctx((i + pass) % 2 ? reversed : SHMEM_TEAM_WORLD, 0,
                                        &contexts[i]) == 0);
        for (int i = 0; i < MANY + me; i++)
            shmem_ctx_long_atomic_inc(contexts[i], &count,
                                      (i + pass) % 2 ? npes - 1 - right : right);
        for (int i = 0; i < MANY + me; i++)
            shmem_ctx_destroy(contexts[i]);
    }
    shmem_sync_all();
    CHECK(count == 2 * (MANY + left));
}

/* A session is only a hint: results, ordering and completion stay the same. */
static void sessions(void)
{
    enum { UPDATES = 200 };
    shmem_ctx_t contexts[] = {SHMEM_CTX_DEFAULT, SHMEM_CTX_INVALID};
    static long sums[LENGTH(contexts)], flags[LENGTH(contexts)];
    CHECK(shmem_ctx_create(0, &contexts[1]) == 0);
    EACH(ctx, contexts) {
        long *sum = &sums[ctx - contexts], *flag = &flags[ctx - contexts];
        shmem_ctx_session_config_t too_few = {.total_ops = 10};
        shmem_ctx_session_stop(*ctx);
        shmem_ctx_session_start(*ctx, 0, NULL, 0);
        shmem_ctx_session_start(*ctx, SHMEM_CTX_SESSION_BATCH, &too_few,
                                SHMEM_CTX_SESSION_TOTAL_OPS);
        for (int i = 0; i < UPDATES; i++)
            shmem_ctx_long_atomic_add(*ctx, sum, me + 1, right);
        shmem_ctx_fence(*ctx);
        shmem_ctx_long_atomic_set(*ctx, flag, 1, right);
        shmem_ctx_quiet(*ctx);
        CHECK(shmem_ctx_long_atomic_fetch(*ctx, sum, right) == UPDATES * (me + 1));
        shmem_ctx_session_stop(*ctx);
        shmem_ctx_session_stop(*ctx);
        shmem_long_wait_until(flag, SHMEM_CMP_EQ, 1);
        CHECK(*sum == UPDATES * (left + 1));
    }
    shmem_ctx_destroy(contexts[1]);
}

int main(void)
{
    start();
    shmem_barrier_all(); /* Other PEs read `me`. */
    RUN(every_option);
    RUN(predefined_contexts);
    RUN(contexts_number_pes_as_their_teams_do);
    RUN(destroying_a_team_destroys_its_contexts);
    RUN(many_contexts);
    RUN(sessions);
    return finish();
}
