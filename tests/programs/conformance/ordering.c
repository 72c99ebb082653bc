/* Fences, quiets and signals. */
#include "routes.h"

enum { ROUNDS = 40, MOST = 5000 };

static long *inbox;

/* Round r sends a length of its own, of words that all hold r. */
static size_t length(long round)
{
    return round % 4 ? 1 + hash(round, 0) % 20 : MOST;
}

static const long *message(long round)
{
    static long words[MOST];
    for (size_t i = 0; i < length(round); i++)
        words[i] = round;
    return words;
}

static void check_message(const long *words, long round)
{
    for (size_t i = 0; i < length(round); i++)
        CHECK(words[i] == round);
}

static long next_round(void)
{
    static long round;
    return ++round;
}

/* Sends the round's message by one of the kinds of update that a fence orders. */
static void send(const struct route *route, long round, int pe)
{
    const long *words = message(round);
    size_t count = length(round);
    switch (hash(round, 1) % (count == MOST ? 3 : 5)) {
    case 0: VIA(route, long_put, inbox, words, count, pe); break;
    case 1: VIA(route, long_put_nbi, inbox, words, count, pe); break;
    case 2: VIA(route, long_iput, inbox, words, 1, 1, count, pe); break;
    case 3:
        for (size_t i = 0; i < count; i++)
            VIA(route, long_p, inbox + i, round, pe);
        break;
    default:
        for (size_t i = 0; i < count; i++)
            VIA(route, long_atomic_set, inbox + i, round, pe);
    }
}

static void fence_orders_data_before_a_flag(void)
{
    static long flag;
    EACH(route, routes) {
        DOING("fence, %s", route->name);
        for (int i = 0; i < ROUNDS; i++) {
            long round = next_round();
            send(route, round, number(route, right));
            fence(route);
            VIA(route, long_atomic_set, &flag, round, number(route, right));
            shmem_long_wait_until(&flag, SHMEM_CMP_EQ, round);
            check_message(inbox, round);
            quiet(route);
            shmem_sync_all();
        }
    }
}

/* A small update must not overtake a large one to the same place. */
static void fence_orders_updates_of_one_word(void)
{
    EACH(route, routes) {
        DOING("fence between updates, %s", route->name);
        int pe = number(route, right);
        VIA(route, long_put_nbi, inbox, message(4), MOST, pe);
        fence(route);
        VIA(route, long_p, &inbox[MOST - 1], 100, pe);
        fence(route);
        VIA(route, long_atomic_add, &inbox[MOST - 1], 11, pe);
        quiet(route);
        shmem_sync_all();
        CHECK(inbox[MOST - 2] == 4 && inbox[MOST - 1] == 111);
        shmem_sync_all();
    }
}

/* After a quiet a third PE sees the data: each PE writes to its right, and tells its left. */
static void quiet_makes_data_visible_to_all(void)
{
    static long flag, seen[MOST];
    EACH(route, routes) {
        for (int i = 0; i < ROUNDS; i++) {
            long round = next_round();
            int targets[] = {number(route, me), number(route, right)};
            DOING("%s, %s", i % 3 ? "pe_quiet" : "quiet", route->name);
            send(route, round, number(route, right));
            if (i % 3 == 0)
                quiet(route);
            else if (i % 3 == 1)
                VIA(route, pe_quiet, targets, 2);
            else
                VIA(route, pe_quiet, targets + 1, 1);
            shmem_long_atomic_set(&flag, round, left);
            shmem_long_wait_until(&flag, SHMEM_CMP_EQ, round);
            shmem_long_get(seen, inbox, length(round), (me + 2) % npes);
            check_message(seen, round);
            shmem_barrier_all();
        }
    }
}

static void pe_quiet_completes_gets(void)
{
    static long fetched[MOST];
    memcpy(inbox, message(4 * me), MOST * sizeof *inbox);
    shmem_sync_all();
    EACH(route, routes) {
        int pe = number(route, right);
        memset(fetched, -1, sizeof fetched);
        VIA(route, long_get_nbi, fetched, inbox, MOST, pe);
        VIA(route, pe_quiet, NULL, 0);
        VIA(route, pe_quiet, &pe, 1);
        check_message(fetched, 4 * right);
    }
}

/* Two PEs each put a flag, quiet, and get the other's. A quiet that let the get pass the put, as a
 * store buffer does, would let both read zero. */
static void quiet_orders_a_put_before_a_get(void)
{
    enum { TRIALS = 2000 };
    static int flags[TRIALS], saw[TRIALS], other_saw[TRIALS];
    int other = me ^ 1;
    bool takes_part = me < 2 && other < npes;
    for (int i = 0; takes_part && i < TRIALS; i++) {
        static int reached;
        if (i % 20 == 0) { /* Keeps the two in step. */
            shmem_int_atomic_set(&reached, i + 1, other);
            shmem_int_wait_until(&reached, SHMEM_CMP_GT, i);
        }
        shmem_int_atomic_set(&flags[i], 1, other);
        shmem_quiet();
        saw[i] = shmem_int_atomic_fetch(&flags[i], me);
    }
    shmem_barrier_all();
    if (takes_part) {
        shmem_int_get(other_saw, saw, TRIALS, other);
        for (int i = 0; i < TRIALS; i++)
            CHECK(saw[i] || other_saw[i]);
    }
}

static void signals_are_set_added_and_fetched(void)
{
    static uint64_t global;
    uint64_t *places[] = {&global, must(shmem_calloc(1, sizeof global))};
    const uint64_t high = (uint64_t)1 << 63;
    EACH(route, routes) EACH(place, places) {
        uint64_t *signal = *place;
        int pe = number(route, right);
        DOING("signals, %s", route->name);
        VIA(route, signal_set, signal, high + me, pe);
        CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_GT, 100) == high + left);
        CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_GE, high) == high + left);
        CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_EQ, high + left) == high + left);
        CHECK(shmem_signal_fetch(signal) == high + left);
        quiet(route);
        shmem_sync_all();

        VIA(route, signal_add, signal, high + 5, pe);
        CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_LT, high) == 5u + left);
        CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_LE, UINT64_MAX) == 5u + left);
        quiet(route);
        shmem_sync_all();

        /* Neither operator may be mistaken for the other on a signal that is not zero. */
        VIA(route, putmem_signal, inbox, &pe, sizeof pe, signal, 50, SHMEM_SIGNAL_SET, pe);
        CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_NE, 5 + left) == 50);
        quiet(route);
        shmem_sync_all();
        VIA(route, putmem_signal_nbi, inbox, &pe, sizeof pe, signal, 7, SHMEM_SIGNAL_ADD, pe);
        while (shmem_signal_fetch(signal) == 50)
            dawdle(10);
        CHECK(shmem_signal_fetch(signal) == 57);
        quiet(route);
        shmem_sync_all();
    }
}

/* When the count is complete, so is everybody's data. */
static void signal_additions_are_atomic(void)
{
    enum { EACH_SENDS = 150 };
    static uint64_t count;
    static int slots[MAX_PES][EACH_SENDS], words[EACH_SENDS];
    const struct route *route = &routes[me % LENGTH(routes)];
    int pe = number(route, 0);
    for (int i = 0; i < EACH_SENDS; i++) {
        words[i] = 1000 * me + i + 1;
        if (i % 2)
            VIA(route, int_put_signal, &slots[me][i], &words[i], 1, &count, 2, SHMEM_SIGNAL_ADD,
                pe);
        else
            VIA(route, int_put_signal_nbi, &slots[me][i], &words[i], 1, &count, 2, SHMEM_SIGNAL_ADD,
                pe);
        VIA(route, signal_add, &count, 1, pe);
    }
    quiet(route);
    if (me != 0)
        return;
    uint64_t total = 3u * EACH_SENDS * npes;
    CHECK(shmem_signal_wait_until(&count, SHMEM_CMP_GE, total) == total);
    for (int from = 0; from < npes; from++)
        for (int i = 0; i < EACH_SENDS; i++)
            CHECK(slots[from][i] == 1000 * from + i + 1);
}

/* Nothing but the signals orders this ring, and nothing but the waits makes it progress. */
static void a_message_circles_on_signals_alone(void)
{
    static uint64_t laps;
    for (long lap = 1; lap <= ROUNDS; lap++) {
        if (me == 0)
            shmem_long_put_signal(inbox, message(lap), length(lap), &laps, lap, SHMEM_SIGNAL_SET,
                                  right);
        shmem_signal_wait_until(&laps, SHMEM_CMP_EQ, lap);
        check_message(inbox, lap);
        if (me != 0)
            shmem_long_put_signal(inbox, message(lap), length(lap), &laps, 1, SHMEM_SIGNAL_ADD,
                                  right);
    }
}

int main(void)
{
    start();
    open_routes();
    inbox = must(shmem_calloc(MOST, sizeof *inbox));

    RUN(fence_orders_data_before_a_flag);
    RUN(fence_orders_updates_of_one_word);
    RUN(quiet_makes_data_visible_to_all);
    RUN(pe_quiet_completes_gets);
    RUN(quiet_orders_a_put_before_a_get);
    RUN(signals_are_set_added_and_fetched);
    RUN(signal_additions_are_atomic);
    RUN(a_message_circles_on_signals_alone);
    return finish();
}
