/* Node 0 makes the mistake that the argument names, or has node 1's handler make it. */
#include "client.h"

#include <gasnet_coll.h>
#include <gasnet_vis.h>
#include <shmem.h>
#include <signal.h>
#include <unistd.h>

enum { ON_REQUEST = 200, ON_REPLY };

static const char *mistake;
static gasnet_hsl_t first, second;
static gasnet_token_t kept;
static char large[40000];
static volatile int replied;

#define WHEN(name) if (strcmp(mistake, name) == 0)

static void on_request(gasnet_token_t token) {
    kept = token;
    WHEN("request-in-handler") gasnet_AMRequestShort0(0, ON_REPLY);
    WHEN("poll-in-handler") gasnet_AMPoll();
    WHEN("barrier-in-handler") shmem_barrier_all();
    WHEN("two-replies") gasnet_AMReplyShort0(token, ON_REPLY);
    WHEN("large-reply") gasnet_AMReplyMedium0(token, ON_REPLY, large, sizeof large);
    WHEN("reply-with-lock") gasnet_hsl_lock(&first);
    gasnet_AMReplyShort0(token, ON_REPLY);
    WHEN("return-with-lock") gasnet_hsl_lock(&first);
}

static void on_reply(gasnet_token_t token) {
    WHEN("reply-to-reply") gasnet_AMReplyShort0(token, ON_REPLY);
    kept = token;
    replied = 1;
}

static void on_quit(int number) {
    (void)number;
    puts("told to quit");
    gasnet_exit(1);
}

static void misbehave(void) {
    const int flags = GASNET_COLL_IN_MYSYNC | GASNET_COLL_OUT_MYSYNC | GASNET_COLL_LOCAL;
    WHEN("exit") gasnet_exit(7);
    WHEN("unregistered") gasnet_AMRequestShort0(1, 222);
    WHEN("reserved") gasnet_AMRequestShort0(1, 17);
    WHEN("large-request") gasnet_AMRequestMedium0(1, ON_REQUEST, large, sizeof large);
    WHEN("no-such-node") gasnet_AMRequestShort0(2, ON_REQUEST);
    WHEN("long-outside") gasnet_AMRequestLong0(1, ON_REQUEST, large, 2, areas[1] + AREA - 1);
    WHEN("put-outside") gasnet_put(1, areas[1] + AREA - 4, large, 8);
    WHEN("wide-value") gasnet_put_val(1, areas[1], 0, 9);
    WHEN("unequal-lists") gasnet_puti_bulk(1, 1, (void **)&areas[1], 8, 1, (void **)&areas[0], 4);
    WHEN("send-with-lock") gasnet_hsl_lock(&first);
    WHEN("recursive-lock") gasnet_hsl_lock(&first), gasnet_hsl_lock(&first);
    WHEN("unlock-order") gasnet_hsl_lock(&first), gasnet_hsl_lock(&second), gasnet_hsl_unlock(&first);
    WHEN("nested-section") gasnet_hold_interrupts(), gasnet_hold_interrupts();
    WHEN("nested-region") gasnet_begin_nbi_accessregion(), gasnet_begin_nbi_accessregion();
    WHEN("sync-in-region") gasnet_begin_nbi_accessregion(), gasnet_wait_syncnbi_all();
    WHEN("two-notifies") gasnet_barrier_notify(0, 0), gasnet_barrier_notify(0, 0);
    WHEN("no-notify") gasnet_barrier_wait(0, 0);
    WHEN("no-sync-mode") gasnet_coll_broadcast(GASNET_TEAM_ALL, large, 0, large, 1, GASNET_COLL_LOCAL);
    WHEN("no-such-root") gasnet_coll_broadcast(GASNET_TEAM_ALL, large, 2, large, 1, flags);
    gasnet_AMRequestShort0(1, ON_REQUEST);
    GASNET_BLOCKUNTIL(replied);
    WHEN("old-token") gasnet_AMReplyShort0(kept, ON_REPLY);
    WHEN("deadlock") GASNET_BLOCKUNTIL(replied == 2);
}

/* The mistakes for which the specification has a code. */
static int refusals(void) {
    gasnet_handlerentry_t low[] = {{5, HANDLER(on_reply)}}, twice[] = {{200, HANDLER(on_reply)}, {200, HANDLER(on_reply)}};
    CHECK(gasnet_attach(NULL, 0, 0, 0) == GASNET_ERR_NOT_INIT);
    OK(gasnet_init(NULL, NULL));
    CHECK(gasnet_init(NULL, NULL) != GASNET_OK && gasnet_attach(NULL, 0, 100, 0) == GASNET_ERR_BAD_ARG);
    CHECK(gasnet_attach(low, 1, 0, 0) == GASNET_ERR_BAD_ARG && gasnet_attach(twice, 2, 0, 0) == GASNET_ERR_BAD_ARG);
    /* Segments may differ in size, and one that is too large is cut. */
    gasnet_seginfo_t segments[2];
    const uintptr_t most = gasnet_getMaxLocalSegmentSize();
    OK(gasnet_attach(NULL, 0, gasnet_mynode() == 0 ? 0 : 2 * most, 0));
    OK(gasnet_getSegmentInfo(segments, 2));
    CHECK(segments[0].size == 0 && segments[1].size == most && gasnet_attach(NULL, 0, 0, 0) != GASNET_OK);
    barrier();
    return 0;
}

int main(int argc, char **argv) {
    mistake = argv[argc - 1];
    WHEN("refusals") return refusals();
    gasnet_handlerentry_t table[] = {{0, NULL}, {ON_REQUEST, HANDLER(on_request)}, {ON_REPLY, HANDLER(on_reply)}};
    start(table, COUNT(table));
    WHEN("exit") signal(SIGQUIT, on_quit);
    barrier();
    WHEN("unequal-sizes")
    gasnet_coll_broadcast(GASNET_TEAM_ALL, large, 0, large, 4 + me, GASNET_COLL_IN_NOSYNC | GASNET_COLL_OUT_ALLSYNC | GASNET_COLL_LOCAL);
    if (me == 0)
        misbehave();
    finish();
}
