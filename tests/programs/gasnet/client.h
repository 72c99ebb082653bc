/* What the GASNet test programs share. */
#include <gasnet.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "node %u: %s:%d: %s\n", me, __FILE__, __LINE__, #condition);           \
            gasnet_exit(3);                                                                        \
        }                                                                                          \
    } while (0)
#define OK(call) CHECK((call) == GASNET_OK)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define HANDLER(function) ((void (*)())(function))

enum { AREA = 1 << 20, MOST_NODES = 64, ON_AREA = 255 };

static gasnet_node_t me, nodes, next, previous;
/* On each node, AREA bytes that its peers may use: its segment, or else private memory. */
static char *areas[MOST_NODES];
static volatile unsigned areas_known;

static inline void barrier(void) { OK(gasnet_barrier(0, GASNET_BARRIERFLAG_ANONYMOUS)); }

static inline gasnet_node_t source_of(gasnet_token_t token) {
    gasnet_node_t source;
    OK(gasnet_AMGetMsgSource(token, &source));
    return source;
}

static inline void on_area(gasnet_token_t token, void *payload, size_t bytes) {
    memcpy(&areas[source_of(token)], payload, bytes);
    areas_known = areas_known + 1;
}

/* The table's first entry is left for this file. */
static inline void start(gasnet_handlerentry_t *table, int entries) {
    OK(gasnet_init(NULL, NULL));
    me = gasnet_mynode();
    nodes = gasnet_nodes();
    next = (me + 1) % nodes;
    previous = (me + nodes - 1) % nodes;
    table[0].index = ON_AREA;
    table[0].fnptr = HANDLER(on_area);
    OK(gasnet_attach(table, entries, AREA, 0));
    gasnet_seginfo_t segments[MOST_NODES];
    OK(gasnet_getSegmentInfo(segments, MOST_NODES));
#ifdef GASNET_SEGMENT_EVERYTHING
    CHECK(segments[next].addr == NULL && segments[next].size == UINTPTR_MAX);
    void *mine = gasnett_mmap(AREA);
    for (gasnet_node_t node = 0; node < nodes; node++)
        OK(gasnet_AMRequestMedium0(node, ON_AREA, &mine, sizeof mine));
    GASNET_BLOCKUNTIL(areas_known == nodes);
#else
    for (gasnet_node_t node = 0; node < nodes; node++) {
        CHECK(segments[node].size == AREA && (uintptr_t)segments[node].addr % GASNET_PAGESIZE == 0);
        areas[node] = (char *)segments[node].addr;
    }
#endif
}

static inline void finish(void) {
    barrier();
    if (me == 0)
        puts("done");
    barrier();
    gasnet_exit(0);
}

static inline char pattern(size_t seed, size_t index) { return (char)(seed * 37 + index * 11 + index / 251 + 1); }

static inline void fill(void *start, size_t bytes, size_t seed) {
    for (size_t i = 0; i < bytes; i++)
        ((char *)start)[i] = pattern(seed, i);
}

static inline int holds(const void *start, size_t bytes, size_t seed) {
    for (size_t i = 0; i < bytes; i++)
        if (((const char *)start)[i] != pattern(seed, i))
            return 0;
    return 1;
}
