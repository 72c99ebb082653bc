/* The core interface: the job, every form of active message, floods, locks and barriers. */
#include "client.h"

/* F(n) for each argument of a message with that many. */
#define EACH0(F)
#define EACH1(F) F(0)
#define EACH2(F) EACH1(F) F(1)
#define EACH3(F) EACH2(F) F(2)
#define EACH4(F) EACH3(F) F(3)
#define EACH5(F) EACH4(F) F(4)
#define EACH6(F) EACH5(F) F(5)
#define EACH7(F) EACH6(F) F(6)
#define EACH8(F) EACH7(F) F(7)
#define EACH9(F) EACH8(F) F(8)
#define EACH10(F) EACH9(F) F(9)
#define EACH11(F) EACH10(F) F(10)
#define EACH12(F) EACH11(F) F(11)
#define EACH13(F) EACH12(F) F(12)
#define EACH14(F) EACH13(F) F(13)
#define EACH15(F) EACH14(F) F(14)
#define EACH16(F) EACH15(F) F(15)
#define COUNTS(F)                                                                                  \
    F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15) F(16)

#define PARAMETER(n) , gasnet_handlerarg_t a##n
#define ASKED(n) , (INT32_MIN + n)
#define ECHO(n) , ~a##n
#define IS_ASKED(n) &&a##n == INT32_MIN + n
#define IS_ECHO(n) &&a##n == INT32_MAX - n
#define APPLY(function, ...) function(__VA_ARGS__)

enum { FLOOD = 1, ON_FLOOD, ON_FLOOD_REPLY, ON_COUNTED, FIRST, PER_COUNT = 6, REPLY_AREA = AREA / 2 };
static gasnet_handlerentry_t table[FIRST + 17 * PER_COUNT];
#define INDEX(count, which) table[FIRST + (count) * PER_COUNT + (which)].index

static volatile int replies;
static char buffer[AREA / 2];

static void check_payload(const void *payload, size_t bytes, const void *place) {
    CHECK(holds(payload, bytes, bytes));
    CHECK(bytes == 0 || (place ? payload == place : (uintptr_t)payload % 16 == 0));
}

static size_t shorter(size_t bytes) { return bytes < gasnet_AMMaxLongReply() ? bytes : gasnet_AMMaxLongReply(); }

#define HANDLERS(n)                                                                                \
    static void short##n(gasnet_token_t token EACH##n(PARAMETER)) {                                \
        CHECK(source_of(token) == previous EACH##n(IS_ASKED));                                     \
        OK(APPLY(gasnet_AMReplyShort##n, token, INDEX(n, 1) EACH##n(ECHO)));                       \
    }                                                                                              \
    static void short_reply##n(gasnet_token_t token EACH##n(PARAMETER)) {                          \
        CHECK(source_of(token) == next EACH##n(IS_ECHO));                                          \
        replies = replies + 1;                                                                     \
    }                                                                                              \
    static void medium##n(gasnet_token_t token, void *payload, size_t bytes EACH##n(PARAMETER)) {  \
        CHECK(source_of(token) == previous EACH##n(IS_ASKED));                                     \
        check_payload(payload, bytes, NULL);                                                       \
        OK(APPLY(gasnet_AMReplyMedium##n, token, INDEX(n, 3), payload, bytes EACH##n(ECHO)));      \
    }                                                                                              \
    static void medium_reply##n(gasnet_token_t token, void *payload, size_t bytes EACH##n(PARAMETER)) { \
        check_payload(payload, bytes, NULL);                                                       \
        short_reply##n(token EACH##n(SAME));                                                       \
    }                                                                                              \
    static void long##n(gasnet_token_t token, void *payload, size_t bytes EACH##n(PARAMETER)) {    \
        CHECK(source_of(token) == previous EACH##n(IS_ASKED));                                     \
        check_payload(payload, bytes, areas[me]);                                                  \
        fill(payload, shorter(bytes), shorter(bytes));                                             \
        OK(APPLY(gasnet_AMReplyLong##n, token, INDEX(n, 5), payload, shorter(bytes),               \
                 areas[previous] + REPLY_AREA EACH##n(ECHO)));                                     \
    }                                                                                              \
    static void long_reply##n(gasnet_token_t token, void *payload, size_t bytes EACH##n(PARAMETER)) { \
        check_payload(payload, bytes, areas[me] + REPLY_AREA);                                     \
        short_reply##n(token EACH##n(SAME));                                                       \
    }
#define SAME(n) , a##n
COUNTS(HANDLERS)

#define ROUND_TRIP(...)                                                                            \
    replies = 0;                                                                                   \
    OK(APPLY(__VA_ARGS__));                                                                        \
    GASNET_BLOCKUNTIL(replies == 1);

static size_t prepared(size_t bytes) {
    fill(buffer, bytes, bytes);
    return bytes;
}

/* The forms that take a count. A reply's category follows from the request's first argument. */
static void on_counted(gasnet_token_t token, gasnet_handlerarg_t category) {
    if (category == 0)
        OK(gasnet_AMReplyShort(token, INDEX(2, 1), 2, INT32_MAX, INT32_MAX - 1));
    else if (category == 1)
        OK(gasnet_AMReplyMedium(token, INDEX(1, 3), buffer, prepared(9), 1, INT32_MAX));
    else
        OK(gasnet_AMReplyLong(token, INDEX(0, 5), buffer, prepared(9), areas[previous] + REPLY_AREA, 0));
}

static void counted_forms(void) {
    for (int category = 0; category < 3; category++) {
        ROUND_TRIP(gasnet_AMRequestShort, next, table[ON_COUNTED].index, 1, category)
    }
    barrier();
    ROUND_TRIP(gasnet_AMRequestMedium, next, INDEX(16, 2), buffer, prepared(70), 16 EACH16(ASKED))
    ROUND_TRIP(gasnet_AMRequestLong, next, INDEX(3, 4), buffer, prepared(70), areas[next], 3 EACH3(ASKED))
    ROUND_TRIP(gasnet_AMRequestLongAsync, next, INDEX(0, 4), buffer, prepared(70), areas[next], 0)
}

static void every_form(void) {
    const size_t mediums[] = {0, 1, 15, 512, 4097, gasnet_AMMaxMedium()}, longs[] = {0, 3, 2000, 300000};
#define SEND(n)                                                                                    \
    ROUND_TRIP(gasnet_AMRequestShort##n, next, INDEX(n, 0) EACH##n(ASKED))                         \
    ROUND_TRIP(gasnet_AMRequestMedium##n, next, INDEX(n, 2), buffer, prepared(mediums[n % 6]) EACH##n(ASKED)) \
    ROUND_TRIP(gasnet_AMRequestLong##n, next, INDEX(n, 4), buffer, prepared(longs[n % 4]), areas[next] EACH##n(ASKED)) \
    ROUND_TRIP(gasnet_AMRequestLongAsync##n, next, INDEX(n, 4), buffer, prepared(longs[(n + 1) % 4]), areas[next] EACH##n(ASKED))
    COUNTS(SEND)
}

static int expected[MOST_NODES];
static volatile unsigned flood_replies;

/* Small requests get large replies and large ones small, so that each kind of buffer fills first. */
static void on_flood(gasnet_token_t token, void *payload, size_t bytes, gasnet_handlerarg_t serial) {
    static char answer[20000];
    CHECK(serial == expected[source_of(token)]++ && holds(payload, bytes, 7));
    OK(gasnet_AMReplyMedium0(token, table[ON_FLOOD_REPLY].index, answer, bytes < 100 && serial % 8 == 0 ? sizeof answer : 0));
}

static void on_flood_reply(gasnet_token_t token, void *payload, size_t bytes) {
    (void)token, (void)payload, (void)bytes;
    flood_replies = flood_replies + 1;
}

static void loopback(void) {
    OK(gasnet_AMRequestMedium0(me, table[ON_FLOOD_REPLY].index, NULL, 0));
    CHECK(flood_replies == 1);
    flood_replies = 0;
}

static void floods(void) {
    const int count = 6000 / (int)(nodes * nodes) + 100;
    fill(buffer, gasnet_AMMaxMedium(), 7);
    for (int serial = 0; serial < count; serial++)
        for (gasnet_node_t node = 0; node < nodes; node++) {
            const size_t bytes = serial > count / 2 && serial % 4 == 0 ? gasnet_AMMaxMedium() : (size_t)serial % 100;
            OK(gasnet_AMRequestMedium1(node, table[ON_FLOOD].index, buffer, bytes, serial));
        }
    while (flood_replies != count * nodes)
        OK(gasnet_AMPoll());
}

static void locks(void) {
    static gasnet_hsl_t outer = GASNET_HSL_INITIALIZER;
    gasnet_hsl_t inner;
    gasnet_hsl_init(&inner);
    gasnet_hsl_lock(&outer);
    OK(gasnet_hsl_trylock(&inner));
    gasnet_hold_interrupts();
    gasnet_hsl_unlock(&inner);
    gasnet_hsl_unlock(&outer);
    gasnet_hsl_destroy(&inner);
    gasnet_hold_interrupts();
    gasnet_resume_interrupts();
    OK(gasnet_AMPoll());
}

static int split_barrier(int id, int flags, int wait_id, int wait_flags) {
    gasnet_barrier_notify(id, flags);
    return gasnet_barrier_wait(wait_id, wait_flags);
}

static void barriers(void) {
    const int anonymous = GASNET_BARRIERFLAG_ANONYMOUS, mismatch = GASNET_ERR_BARRIER_MISMATCH;
    const int last = me == nodes - 1;
    int name = 0, status;
    OK(split_barrier(-5, last ? 0 : anonymous, -5, 0));
    CHECK(gasnet_barrier_result(&name) == 0 && name == -5);
    OK(split_barrier((int)me, anonymous, 1, anonymous));
    CHECK(gasnet_barrier_result(&name) != 0);
    CHECK(split_barrier(1, 0, 2, 0) == mismatch);
    CHECK(gasnet_barrier(1, last ? GASNET_BARRIERFLAG_MISMATCH : 0) == mismatch);
    CHECK(gasnet_barrier(last, 0) == (nodes > 1 ? mismatch : GASNET_OK));

    /* Node 0 notifies only after it has heard from a node that has found the barrier not ready, and
     * that then waits for something else. */
    flood_replies = 0;
    barrier();
    if (me == 0 && nodes > 1)
        GASNET_BLOCKUNTIL(flood_replies == 1);
    gasnet_barrier_notify(9, 0);
    if (me == 1) {
        CHECK(gasnet_barrier_try(9, 0) == GASNET_ERR_NOT_READY);
        OK(gasnet_AMRequestMedium0(0, table[ON_FLOOD_REPLY].index, NULL, 0));
        GASNET_BLOCKUNTIL(flood_replies == 1);
    }
    while ((status = gasnet_barrier_try(9, 0)) == GASNET_ERR_NOT_READY)
        continue;
    OK(status);
    if (me == 0 && nodes > 1)
        OK(gasnet_AMRequestMedium0(1, table[ON_FLOOD_REPLY].index, NULL, 0));
}

static void queries(void) {
    GASNET_BEGIN_FUNCTION();
    gasnet_nodeinfo_t info[MOST_NODES];
    OK(gasnet_getNodeInfo(info, MOST_NODES));
    CHECK(info[nodes - 1].supernode + 1 == (gasnet_node_t)atoi(gasnet_getenv("HOSTS")));
    barrier();
    areas[me][0] = (char)me;
    barrier();
#ifdef GASNET_SEGMENT_FAST
    CHECK(gasnet_getMaxGlobalSegmentSize() % GASNET_PAGESIZE == 0 && gasnet_getMaxLocalSegmentSize() > AREA);
    if (info[next].supernode == info[me].supernode)
        CHECK(*(char *)((uintptr_t)areas[next] + info[next].offset) == (char)next);
#else
    CHECK(gasnet_getMaxLocalSegmentSize() == UINTPTR_MAX);
#endif
    CHECK(GASNET_GET_THREADINFO() == GASNET_GET_THREADINFO() && gasnet_AMMaxArgs() == 16);
    CHECK(strcmp(gasnet_ErrorName(GASNET_ERR_NOT_READY), "GASNET_ERR_NOT_READY") == 0);
    CHECK(strstr(gasnet_ErrorDesc(GASNET_ERR_BARRIER_MISMATCH), "barrier"));
    CHECK(gasnet_set_waitmode(77) == GASNET_ERR_BAD_ARG);
    OK(gasnet_set_waitmode(GASNET_WAIT_SPINBLOCK));
}

int main(void) {
    gasnet_handlerentry_t *entry = &table[FIRST];
    table[FLOOD].fnptr = table[ON_FLOOD].fnptr = HANDLER(on_flood);
    table[FLOOD].index = 254;
    table[ON_FLOOD_REPLY].fnptr = HANDLER(on_flood_reply);
table[ON_COUNTED].fnptr = HANDLER(on_counted);
#define ENTER(function) entry++->fnptr = HANDLER(function);
#define ENTRIES(n) ENTER(short##n) ENTER(short_reply##n) ENTER(medium##n) ENTER(medium_reply##n) ENTER(long##n) ENTER(long_reply##n)
    COUNTS(ENTRIES)
    start(table, COUNT(table));
    CHECK(table[FLOOD].index == 254 && table[ON_FLOOD].index == 253);
    void (*const parts[])(void) = {every_form, counted_forms, loopback, floods, locks, barriers, queries};
    for (size_t i = 0; i < COUNT(parts); i++) {
        barrier();
        parts[i]();
    }
    finish();
}
