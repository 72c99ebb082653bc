/* Every atomic routine, under its current and its old name: alone against a model, then with all
 * PEs at one word. Values travel through the tests as their bits. */
#include "routes.h"
#include "types.h"

enum operation { FETCH, SWAP, COMPARE_SWAP, INC, ADD, AND, OR, XOR };
enum delivery { RETURNED, NBI, DISCARDED };

struct call {
    const struct route *route;
    void *dest;
    uint64_t value, condition;
    int pe;
};

/* ROUTINES(X, N, T) lists X(N, T, routine, operation, delivery, arguments...). */
#define EXTENDED(X, N, T) \
    X(N, T, atomic_fetch, FETCH, RETURNED, dest) \
    X(N, T, atomic_fetch_nbi, FETCH, NBI, dest) \
    X(N, T, atomic_swap, SWAP, RETURNED, dest, value) \
    X(N, T, atomic_swap_nbi, SWAP, NBI, dest, value) \
    X(N, T, atomic_set, SWAP, DISCARDED, dest, value)
#define UPDATE(X, N, T, NAME, OPERATION, ...) \
    X(N, T, atomic_fetch_##NAME, OPERATION, RETURNED, __VA_ARGS__) \
    X(N, T, atomic_fetch_##NAME##_nbi, OPERATION, NBI, __VA_ARGS__) \
    X(N, T, atomic_##NAME, OPERATION, DISCARDED, __VA_ARGS__)
#define STANDARD(X, N, T) \
    X(N, T, atomic_compare_swap, COMPARE_SWAP, RETURNED, dest, condition, value) \
    X(N, T, atomic_compare_swap_nbi, COMPARE_SWAP, NBI, dest, condition, value) \
    UPDATE(X, N, T, inc, INC, dest) UPDATE(X, N, T, add, ADD, dest, value)
#define BITWISE(X, N, T) \
    UPDATE(X, N, T, and, AND, dest, value) UPDATE(X, N, T, or, OR, dest, value) \
    UPDATE(X, N, T, xor, XOR, dest, value)
#define OLD_EXTENDED(X, N, T) \
    X(N, T, fetch, FETCH, RETURNED, dest) X(N, T, swap, SWAP, RETURNED, dest, value) \
    X(N, T, set, SWAP, DISCARDED, dest, value)
#define OLD_STANDARD(X, N, T) \
    X(N, T, cswap, COMPARE_SWAP, RETURNED, dest, condition, value) \
    X(N, T, finc, INC, RETURNED, dest) X(N, T, inc, INC, DISCARDED, dest) \
    X(N, T, fadd, ADD, RETURNED, dest, value) X(N, T, add, ADD, DISCARDED, dest, value)

#define CURRENT_NAMES \
    EXTENDED_AMO_TYPES(EACH_EXTENDED) STANDARD_AMO_TYPES(EACH_STANDARD) \
    BITWISE_AMO_TYPES(EACH_BITWISE)
/* The library gives the old names more types than the specification asks. */
#define OLD_NAMES EXTENDED_AMO_TYPES(EACH_OLD_EXTENDED) STANDARD_AMO_TYPES(EACH_OLD_STANDARD)
#define EACH_EXTENDED(N, T) EXTENDED(ROUTINE, N, T)
#define EACH_STANDARD(N, T) STANDARD(ROUTINE, N, T)
#define EACH_BITWISE(N, T) BITWISE(ROUTINE, N, T)
#define EACH_OLD_EXTENDED(N, T) OLD_EXTENDED(ROUTINE, N, T)
#define EACH_OLD_STANDARD(N, T) OLD_STANDARD(ROUTINE, N, T)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a value is its word's first bytes");

#define CALL_RETURNED(NAME, ...) *fetched = INVOKE(NAME, __VA_ARGS__, c->pe)
#define CALL_NBI(NAME, ...) INVOKE(NAME, fetched, __VA_ARGS__, c->pe)
#define CALL_DISCARDED(NAME, ...) (void)fetched, INVOKE(NAME, __VA_ARGS__, c->pe)
#define ROUTINE(N, T, NAME, OPERATION, DELIVERY, ...) \
    static void N##_##NAME(const struct call *c, void *result) \
    { \
        T *dest = c->dest, *fetched = result, value, condition; \
        memcpy(&value, &c->value, sizeof value); \
        memcpy(&condition, &c->condition, sizeof condition); \
        CALL_##DELIVERY(N##_##NAME, __VA_ARGS__); \
    }
#define INVOKE(NAME, ...) VIA(c->route, NAME, __VA_ARGS__)
CURRENT_NAMES
#undef INVOKE
#define INVOKE(NAME, ...) shmem_##NAME(__VA_ARGS__)
OLD_NAMES
#undef ROUTINE

struct routine {
    const char *name;
    size_t width;
    enum operation operation;
    enum delivery delivery;
    void (*call)(const struct call *, void *fetched);
};
#define ROUTINE(N, T, NAME, OPERATION, DELIVERY, ...) \
    {#N "_" #NAME, sizeof(T), OPERATION, DELIVERY, N##_##NAME},
static const struct routine current[] = {CURRENT_NAMES}, old[] = {OLD_NAMES};

static uint64_t narrow(uint64_t bits, size_t width)
{
    return width == 8 ? bits : (uint32_t)bits;
}

static uint64_t model(enum operation operation, uint64_t before, const struct call *call)
{
    switch (operation) {
    case FETCH: return before;
    case SWAP: return call->value;
    case COMPARE_SWAP: return before == call->condition ? call->value : before;
    case INC: return before + 1;
    case ADD: return before + call->value;
    case AND: return before & call->value;
    case OR: return before | call->value;
    case XOR: return before ^ call->value;
    }
    abort();
}

/* Returns the bits fetched, if any, and checks that nothing was written after them. */
static uint64_t apply(const struct routine *routine, const struct call *call)
{
    unsigned char *fetched = memset(alloca(16), 0xa5, 16);
    routine->call(call, fetched);
    if (routine->delivery == NBI)
        quiet(call->route);
    CHECK(all_bytes_are(fetched + routine->width, 16 - routine->width, 0xa5));
    uint64_t bits = 0;
    memcpy(&bits, fetched, routine->width);
    return bits;
}

enum { TRIALS = 4, WORDS = 2 * TRIALS + 1 };
static uint64_t global_words[WORDS], *heap_words;

/* Works on every other word at the right neighbour, so that the rest are guards. */
static void alone(const struct routine *routine, const struct route *route, uint64_t *words)
{
    size_t width = routine->width;
    uint64_t top = (uint64_t)1 << (8 * width - 1), random = narrow(hash(me, width), width);
    const struct {
        uint64_t before, value, condition;
    } trials[TRIALS] = {
        {random, hash(me, 1), random},
        {random, hash(me, 2), random ^ top},       /* Only the last bit differs. */
        {narrow(-1, width), 1, narrow(-1, width)}, /* The carry leaves the word. */
        {top - 1, -3, 0},                          /* An increment overflows a signed type. */
    };
    unsigned char image[sizeof global_words], after[sizeof image];
    DOING("%s, %s, %s", routine->name, route->name, words == heap_words ? "heap" : "global");

    memset(image, 0x5a, sizeof image);
    for (int i = 0; i < TRIALS; i++)
        memcpy(image + (2 * i + 1) * width, &trials[i].before, width);
    shmem_putmem(words, image, sizeof image, right);
    shmem_quiet();

    for (int i = 0; i < TRIALS; i++) {
        size_t offset = (2 * i + 1) * width;
        struct call call = {route, (char *)words + offset, trials[i].value, trials[i].condition,
                            number(route, right)};
        uint64_t fetched = apply(routine, &call);
        CHECK(routine->delivery == DISCARDED || fetched == trials[i].before);
        uint64_t result = model(routine->operation, trials[i].before, &call);
        memcpy(image + offset, &result, width);
    }
    quiet(route);
    shmem_getmem(after, words, sizeof after, right);
    CHECK(memcmp(after, image, sizeof image) == 0);
}

static void each_alone(void)
{
    EACH(routine, current) {
        EACH(route, routes) {
            alone(routine, route, global_words);
            alone(routine, route, heap_words);
        }
    }
    EACH(routine, old) {
        alone(routine, routes, global_words);
        alone(routine, routes, heap_words);
    }
}

static uint64_t sum_over_pes(uint64_t mine)
{
    static uint64_t part, total;
    part = mine;
    shmem_sync_all();
    CHECK(shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, &total, &part, 1) == 0);
    return total;
}

/* For each PE and routine. An argument may give another even number. */
static int rounds = 100;

/* Each PE has one bit of the word, and must always find it as it left it. */
static void contend_for_bits(const struct routine *routine, struct call *call)
{
    uint64_t bit = (uint64_t)1 << me;
    call->value = routine->operation == AND ? ~bit : bit;
    uint64_t mine = routine->operation == AND ? bit : 0;
    for (int round = 0; round <= rounds; round++) {
        uint64_t fetched = apply(routine, call);
        CHECK(routine->delivery == DISCARDED || (fetched & bit) == mine);
        mine = model(routine->operation, mine, call);
    }
}

/* Counts up `rounds` times, and returns the sum of the hashes of the values that it replaced. */
static uint64_t contend_to_count(const struct routine *routine, struct call *call)
{
    uint64_t replaced = 0;
    for (int done = 0; done < rounds;) {
        call->value = routine->operation == COMPARE_SWAP ? call->condition + 1 : 1;
        uint64_t fetched = apply(routine, call);
        if (routine->operation != COMPARE_SWAP || fetched == call->condition) {
            replaced += hash(fetched++, 0);
            done++;
        }
        call->condition = fetched;
    }
    return replaced;
}

/* Swaps in this PE's share of the numbers from 1, and sums the hashes of those that come out. */
static uint64_t contend_to_swap(const struct routine *routine, struct call *call)
{
    uint64_t replaced = 0;
    for (int round = 1; round <= rounds; round++) {
        call->value = me * rounds + round;
        if (round == rounds) /* Nothing else promises that a PE's last value lands last. */
            fence(call->route);
        replaced += hash(apply(routine, call), 0);
    }
    return replaced;
}

static void contended(const struct routine *routine, const struct route *route, uint64_t *word,
                      int owner)
{
    enum operation operation = routine->operation;
    uint64_t everyone = ((uint64_t)1 << npes) - 1, total = (uint64_t)npes * rounds;
    struct call call = {route, word, 0, 0, number(route, owner)};
    DOING("%s under contention, %s", routine->name, route->name);
    *word = operation == AND ? everyone : 0;
    shmem_sync_all();

    uint64_t replaced = 0;
    if (operation >= AND)
        contend_for_bits(routine, &call);
    else
        replaced = (operation == SWAP ? contend_to_swap : contend_to_count)(routine, &call);
    quiet(route);
    replaced = sum_over_pes(replaced);
    if (me != owner)
        return;

    if (operation >= AND) {
        CHECK(*word == (operation == AND ? 0 : everyone));
        return;
    }
    CHECK(operation == SWAP ? *word > 0 && *word % rounds == 0 : *word == total);
    if (routine->delivery != DISCARDED) { /* Each value came out once, or is still there. */
        for (uint64_t value = 0; value <= total; value++)
            replaced -= hash(value, 0);
        CHECK(replaced + hash(*word, 0) == 0);
    }
}

static void each_contended(void)
{
    EACH(routine, current) {
        uint64_t choice = hash(routine - current, 0);
        uint64_t *word = choice >> 63 ? heap_words : global_words;
        if (routine->operation == FETCH)
            continue;
        /* The plain routine races with itself, then its form with a context does across routes. */
        contended(routine, routes, word, choice % npes);
        contended(routine, &routes[1 + (choice + me) % (LENGTH(routes) - 1)], word, choice % npes);
    }
    EACH(routine, old)
        if (routine->operation != FETCH)
            contended(routine, routes, heap_words, npes - 1);
}

/* Every value set has equal halves, so a fetch that is not atomic shows. */
static void fetches_are_never_torn(void)
{
    static uint64_t word;
    for (uint32_t round = 0; round < 1000; round++) {
        shmem_uint64_atomic_set(&word, (uint32_t)hash(me, round) * UINT64_C(0x100000001), 0);
        uint64_t seen = shmem_uint64_atomic_fetch(&word, 0);
        CHECK(seen >> 32 == (uint32_t)seen);
    }
}

static void many_fetches_complete_at_one_quiet(void)
{
    enum { COUNT = 1000 };
    static long counters[LENGTH(routes)];
    EACH(route, routes) {
        long tickets[COUNT];
        bool drawn[COUNT] = {false};
        for (int i = 0; i < COUNT; i++)
            VIA(route, long_atomic_fetch_inc_nbi, &tickets[i], &counters[route - routes],
                number(route, right));
        quiet(route);
        EACH(ticket, tickets) {
            CHECK(0 <= *ticket && *ticket < COUNT && !drawn[*ticket]);
            drawn[*ticket] = true;
        }
    }
}

int main(int argc, char **argv)
{
    start();
    if (argc > 1)
        rounds = atoi(argv[1]);
    CHECK(rounds > 0 && rounds % 2 == 0);
    open_routes();
    heap_words = must(shmem_malloc(sizeof global_words));

    RUN(each_alone);
    RUN(each_contended);
    RUN(fetches_are_never_torn);
    RUN(many_fetches_complete_at_one_quiet);
    return finish();
}
