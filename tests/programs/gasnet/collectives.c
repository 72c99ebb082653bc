/* Every collective in every form, among as many threads of each node as the argument says. */
#include "client.h"

#include <gasnet_coll.h>

enum { MOST_IMAGES = 32, LARGE = 70001 };
static gasnet_image_t threads, images, counts[MOST_NODES];
/* By place on the node. */
static void *dests[MOST_IMAGES], *sources[MOST_IMAGES];

/* Composes maps x -> ax + b, which is associative and not commutative. */
typedef struct {
    uint32_t a, b;
} map;

static map then(map first, map second) { return (map){first.a * second.a, first.b * second.a + second.b}; }
static map map_of(size_t image, size_t index) { return (map){(uint32_t)(2 * image + 3), (uint32_t)(index + image * image)}; }

static void compose(void *results, size_t count, const void *left, size_t left_count, const void *right,
                    size_t size, int flags, int argument) {
    CHECK(count == left_count && size == sizeof(map) && flags == GASNET_COLL_NONCOMM && argument == 42);
    OK(gasnet_AMPoll());
    for (size_t i = 0; i < count; i++)
        ((map *)results)[i] = then(((const map *)left)[i], ((const map *)right)[i]);
}

#define TRY(attempt)                                                                               \
    for (int status; (status = (attempt)) != GASNET_OK;)                                           \
    CHECK(status == GASNET_ERR_NOT_READY)

/* Calls one of the four forms. Each side is a parenthesized pair: as a buffer, and as a list. */
#define COLLECTIVE(name, to, from, ...)                                                            \
    OK(gasnet_coll_barrier(GASNET_TEAM_ALL, 0, GASNET_BARRIERFLAG_IMAGES));                        \
    if (form == 0)                                                                                 \
        gasnet_coll_##name(GASNET_TEAM_ALL, BUFFER to, BUFFER from, __VA_ARGS__, flags);           \
    else if (form == 1)                                                                            \
        gasnet_coll_##name##M(GASNET_TEAM_ALL, LIST to, LIST from, __VA_ARGS__, flags);            \
    else if (form == 2)                                                                            \
        gasnet_coll_wait_sync(gasnet_coll_##name##_nb(GASNET_TEAM_ALL, BUFFER to, BUFFER from, __VA_ARGS__, flags)); \
    else                                                                                           \
        try_one(gasnet_coll_##name##M_nb(GASNET_TEAM_ALL, LIST to, LIST from, __VA_ARGS__, flags))
#define BUFFER(buffer, list) UNWRAP buffer
#define LIST(buffer, list) UNWRAP list
#define UNWRAP(...) __VA_ARGS__
#define ALL(buffer, list) ((buffer), (list))
#define ROOT(buffer) ((root, buffer), (root, buffer))
#define APPLY(macro, ...) macro(__VA_ARGS__)

static void try_one(gasnet_coll_handle_t handle) { TRY(gasnet_coll_try_sync(handle)); }

static void every_collective(gasnet_image_t image, int form, size_t bytes, int flags) {
    char *const dest = dests[image % threads], *const source = sources[image % threads];
    const gasnet_image_t root = (gasnet_image_t)(form + bytes) % images;
    /* A list for the whole team has this node's buffers in its middle. */
    void *to[MOST_IMAGES] = {0}, *from[MOST_IMAGES] = {0};
    memcpy(to + (flags & GASNET_COLL_SINGLE ? me * threads : 0), dests, threads * sizeof *dests);
    memcpy(from + (flags & GASNET_COLL_SINGLE ? me * threads : 0), sources, threads * sizeof *sources);
    for (size_t i = 0; i < images; i++)
        fill(source + i * bytes, bytes, form + image * images + i);

    APPLY(COLLECTIVE, broadcast, ALL(dest, to), ROOT(source), bytes);
    CHECK(holds(dest, bytes, form + root * images));
    APPLY(COLLECTIVE, scatter, ALL(dest, to), ROOT(source), bytes);
    CHECK(holds(dest, bytes, form + root * images + image));
    APPLY(COLLECTIVE, gather, ROOT(dest), ALL(source, from), bytes);
    for (size_t i = 0; i < images && image == root; i++)
        CHECK(holds(dest + i * bytes, bytes, form + i * images));
    APPLY(COLLECTIVE, exchange, ALL(dest, to), ALL(source, from), bytes);
    for (size_t i = 0; i < images; i++)
        CHECK(holds(dest + i * bytes, bytes, form + i * images + image));
    APPLY(COLLECTIVE, gather_all, ALL(dest, to), ALL(source, from), bytes);
    for (size_t i = 0; i < images; i++)
        CHECK(holds(dest + i * bytes, bytes, form + i * images));

    const size_t count = bytes / sizeof(map);
    for (size_t i = 0; i < count; i++)
        ((map *)source)[i] = map_of(image, i);
    APPLY(COLLECTIVE, reduce, ROOT(dest), ALL(source, from), 0, 0, sizeof(map), count, 0, 42);
    for (size_t i = 0; i < count && image == root; i++) {
        map all = map_of(0, i);
        for (size_t other = 1; other < images; other++)
            all = then(all, map_of(other, i));
        CHECK(memcmp(&all, (map *)dest + i, sizeof all) == 0);
    }
}

static const int PLAIN = GASNET_COLL_IN_MYSYNC | GASNET_COLL_OUT_MYSYNC | GASNET_COLL_LOCAL;

static void many_at_once(gasnet_image_t image) {
    enum { MANY = 150 };
    for (int way = 0; way < 4; way++) {
        gasnet_coll_handle_t handles[MANY];
        int sent[MANY], got[MANY];
        for (int i = 0; i < MANY; i++) {
            sent[i] = (int)image * 1000 + i + way;
            handles[i] = gasnet_coll_broadcast_nb(GASNET_TEAM_ALL, &got[i], i % images, &sent[i], sizeof(int), PLAIN);
        }
        if (way == 0)
            gasnet_coll_wait_sync_all(handles, MANY);
        if (way == 1) {
            TRY(gasnet_coll_try_sync_all(handles, MANY));
        }
        for (int i = MANY - 1; i >= 0; i--) {
            while (way >= 2 && handles[i] != GASNET_COLL_INVALID_HANDLE)
                way == 2 ? gasnet_coll_wait_sync_some(handles, MANY) : (void)gasnet_coll_try_sync_some(handles, MANY);
            CHECK(handles[i] == GASNET_COLL_INVALID_HANDLE && got[i] == (int)(i % images) * 1000 + i + way);
        }
    }
}

static void *run_image(void *argument) {
    const gasnet_image_t image = me * threads + (gasnet_image_t)(uintptr_t)argument;
    const gasnet_coll_fn_entry_t functions[] = {{compose, GASNET_COLL_NONCOMM}};
    gasnet_coll_init(threads > 1 ? counts : NULL, image, functions, 1, 0);
    const int all = GASNET_COLL_IN_ALLSYNC | GASNET_COLL_OUT_ALLSYNC;
    for (int form = 0; form < 4; form++)
        every_collective(image, form, 17, form < 2 ? PLAIN : all | GASNET_COLL_SINGLE);
    every_collective(image, 1, images > 8 ? 9001 : LARGE, all | GASNET_COLL_LOCAL);
    many_at_once(image);
    gasnet_coll_barrier_notify(GASNET_TEAM_ALL, image == 0, GASNET_BARRIERFLAG_IMAGES);
    CHECK(gasnet_coll_barrier_wait(GASNET_TEAM_ALL, image == 0, GASNET_BARRIERFLAG_IMAGES) ==
          (images > 1 ? GASNET_ERR_BARRIER_MISMATCH : GASNET_OK));
    return NULL;
}

/* The even nodes and the odd ones, each in descending order. */
static void teams(void) {
    const gasnet_team_handle_t team = gasnet_coll_team_split(GASNET_TEAM_ALL, me % 2, nodes - me, NULL);
    const gasnet_node_t size = (nodes + 1 - me % 2) / 2;
    gasnet_node_t members[MOST_NODES];
    CHECK(gasnet_coll_team_size(team) == size && gasnet_coll_team_node2rank(team, me) == size - 1 - me / 2);
    gasnet_coll_gather_all(team, members, &me, sizeof me, PLAIN);
    for (gasnet_node_t rank = 0; rank < size; rank++)
        CHECK(members[rank] == me % 2 + 2 * (size - 1 - rank) && members[rank] == gasnet_coll_team_rank2node(team, rank));
    int name;
    gasnet_coll_barrier_notify(team, (int)me % 2, 0);
    TRY(gasnet_coll_barrier_try(team, (int)me % 2, 0));
    CHECK(gasnet_coll_barrier_result(team, &name) == 0 && name == (int)me % 2);
    gasnet_coll_team_free(team);
}

int main(int argc, char **argv) {
    gasnet_handlerentry_t table[1];
    start(table, 1);
    threads = argc > 1 ? (gasnet_image_t)atoi(argv[1]) : 1;
    images = threads * nodes;
    for (gasnet_node_t node = 0; node < nodes; node++)
        counts[node] = threads;
    for (size_t i = 0; i < threads; i++) {
        dests[i] = malloc(images * LARGE);
        sources[i] = malloc(images * LARGE);
    }
    pthread_t others[MOST_IMAGES];
    for (uintptr_t i = 1; i < threads; i++)
        CHECK(pthread_create(&others[i], NULL, run_image, (void *)i) == 0);
    run_image(NULL);
    for (size_t i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    teams();
    finish();
}
