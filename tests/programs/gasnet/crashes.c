/* The last node is killed in the middle of a flood. The argument says how the job carries on. */
#include "client.h"

#include <gasnet_coll.h>
#include <shmemx.h>
#include <signal.h>
#include <sys/time.h>

enum { ON_ADD = 200, ON_ADDED, STEPS = 6, PER_STEP = 200 };

static const int PLAIN = GASNET_COLL_IN_MYSYNC | GASNET_COLL_OUT_MYSYNC | GASNET_COLL_LOCAL;
static volatile long lost = -1, answered;
static char payload[9000];
static struct {
    long step, total;
} state;

static void on_add(gasnet_token_t token, void *data, size_t bytes, gasnet_handlerarg_t amount) {
    CHECK(holds(data, bytes, 1));
    state.total += amount;
    gasnet_AMReplyShort0(token, ON_ADDED);
}

static void on_added(gasnet_token_t token) {
    (void)token;
    answered = answered + 1;
}

static void on_loss(gasnet_node_t node, void *context) { *(long *)context = node; }

static void die(int number) {
    (void)number;
    raise(SIGKILL);
}

/* At some instruction of a send, a handler or a wait. */
static void flood_until_killed(void) {
    signal(SIGALRM, die);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 3000}}, NULL);
    for (;;)
        gasnet_AMRequestMedium1(0, ON_ADD, payload, sizeof payload, 1000);
}

static void exchange(void) {
    answered = 0;
    for (int i = 0; i < PER_STEP; i++)
        gasnet_AMRequestMedium1((gasnet_mynode() + 1) % gasnet_nodes(), ON_ADD, payload, (size_t)i, 1);
    GASNET_BLOCKUNTIL(answered == PER_STEP);
    gasnet_barrier(0, 0);
}

static void body(void *unused) {
    (void)unused;
    while (state.step < STEPS) {
        if (state.step == 3 && me == nodes - 1 && shmemx_pe_my_incarnation() == 1)
            flood_until_killed();
        exchange();
        gasnet_put_val(next, areas[next], ++state.step, sizeof(long));
        shmemx_checkpoint();
    }
}

static void survive(int (*repair)(void)) {
    const gasnet_node_t victim = nodes - 1;
    gasnetx_register_loss_callback(on_loss, (void *)&lost);
    /* The crash could break a plain barrier for a node that is slow to leave it. */
    CHECK(shmemx_ft_barrier_all() == 0);
    if (me == victim)
        flood_until_killed();
    /* These fill the victim's buffers once it has stopped emptying them. */
    int status;
    while ((status = gasnet_AMRequestMedium1(victim, ON_ADD, payload, sizeof payload, 0)) == GASNET_OK)
        continue;
    CHECK(status == GASNET_ERR_RESOURCE && gasnet_barrier(0, 0) == GASNET_ERR_RESOURCE);
    CHECK(lost == victim && gasnetx_node_is_lost(victim) && !gasnetx_node_is_lost(0));
    GASNET_BLOCKUNTIL(answered < 0);
    CHECK(gasnetx_take_error() == GASNET_ERR_RESOURCE && gasnetx_take_error() == GASNET_OK);
    gasnet_get_val(victim, areas[victim], 8);
    CHECK(gasnetx_take_error() == GASNET_ERR_RESOURCE);

    CHECK(repair() == 0);
    state.total = 0;
    barrier();
    gasnet_node_t all[MOST_NODES] = {0};
    all[victim] = 99;
    gasnet_coll_gather_all(GASNET_TEAM_ALL, all, &me, sizeof me, PLAIN);
    CHECK(all[1] == 1 && all[victim] == 99);
    if (repair == shmemx_ftshrink) {
        CHECK(gasnet_nodes() == victim);
        exchange();
    }
    /* No message from before the repair is handled after it. */
    CHECK(state.total == (repair == shmemx_ftshrink ? PER_STEP : 0) && gasnetx_take_error() == GASNET_OK);
}

int main(int argc, char **argv) {
    gasnet_handlerentry_t table[] = {{0, NULL}, {ON_ADD, HANDLER(on_add)}, {ON_ADDED, HANDLER(on_added)}};
    fill(payload, sizeof payload, 1);
    start(table, COUNT(table));
    if (strcmp(argv[argc - 1], "replace") == 0) {
        shmemx_protect("state", &state, sizeof state);
        shmemx_run_resilient(body, NULL);
        CHECK(state.total == STEPS * PER_STEP && *(long *)areas[me] == STEPS);
        CHECK(shmemx_pe_my_incarnation() == 1 + (me == nodes - 1));
    } else {
        survive(strcmp(argv[argc - 1], "shrink") == 0 ? shmemx_ftshrink : shmemx_ftblank);
    }
    finish();
}
