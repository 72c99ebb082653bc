/* Breadth-first search on an undirected R-MAT graph with Graph500's parameters.
 *
 * Vertices are dealt out in turn. At each level a PE offers its frontier as the parent of each
 * neighbour, with an atomic set on the neighbour's PE, and after a barrier each PE accepts the offers
 * to its unvisited vertices. So no edge waits for a round trip. */
#include "app.h"

enum { EDGE_FACTOR = 16, NONE = -1 };

static int scale, vertices, slots, *neighbours, *offers, *parents, *levels, *frontier;
static long edges, *firsts;
/* Every PE keeps the whole list, for building its part and for the check. */
static struct edge {
    int from, to;
} *list;

/* A bijection that hides which vertices are the hubs. */
static int scramble(uint64_t vertex) {
    vertex = vertex * 0x9e3779b1u & (vertices - 1);
    vertex ^= vertex >> (scale + 1) / 2;
    return (int)(vertex * 0x85ebca6bu & (vertices - 1));
}

/* Descends into the quadrants with probabilities 0.57, 0.19, 0.19 and 0.05. */
static struct edge generate(long number) {
    uint64_t from = 0, to = 0, random = 0;
    for (int bit = 0; bit < scale; bit++, random >>= 16) {
        if (bit % 4 == 0) random = random_at((uint64_t)number * 8 + bit / 4);
        unsigned percent = (random & 0xffff) * 100 >> 16;
        from = from << 1 | (percent >= 76);
        to = to << 1 | ((percent >= 57) ^ (percent >= 76) ^ (percent >= 95));
    }
    return (struct edge){scramble(from), scramble(to)};
}

/* Slot s holds vertex s * npes + me, whose neighbours are from firsts[s] to before firsts[s + 1]. */
static void build_graph(void) {
    list = private_array(edges, sizeof *list);
    firsts = private_array(slots + 2, sizeof *firsts);
    for (long i = 0; i < edges; i++) {
        struct edge edge = list[i] = generate(i);
        if (edge.from % npes == me) firsts[edge.from / npes + 2]++;
        if (edge.to % npes == me) firsts[edge.to / npes + 2]++;
    }
    for (int slot = 0; slot < slots; slot++) firsts[slot + 2] += firsts[slot + 1];
    neighbours = private_array(firsts[slots + 1], sizeof *neighbours);
    for (long i = 0; i < edges; i++) {
        struct edge edge = list[i];
        if (edge.from % npes == me) neighbours[firsts[edge.from / npes + 1]++] = edge.to;
        if (edge.to % npes == me) neighbours[firsts[edge.to / npes + 1]++] = edge.from;
    }
}

static int root_of(int repeat) { return list[repeat % edges].from; }

static void offer_to_neighbours(int slot) {
    for (long i = firsts[slot]; i < firsts[slot + 1]; i++) {
        int owner = neighbours[i] % npes, theirs = neighbours[i] / npes;
        if (owner != me || parents[theirs] == NONE)
            shmem_int_atomic_set(&offers[theirs], slot * npes + me, owner);
    }
}

/* Gives the size of this PE's new frontier. */
static int accept_offers(int level) {
    int size = 0;
    for (int slot = 0; slot < slots; slot++)
        if (parents[slot] == NONE && offers[slot] != NONE) {
            parents[slot] = offers[slot];
            levels[slot] = level;
            frontier[size++] = slot;
        }
    return size;
}

static void run(int repeat) {
    int root = root_of(repeat);
    for (int slot = 0; slot < slots; slot++) offers[slot] = parents[slot] = levels[slot] = NONE;
    if (root % npes == me) offers[root / npes] = root;
    for (int level = 0;; level++) {
        int size = accept_offers(level);
        if (sum_over_pes(size) == 0) return;
        for (int i = 0; i < size; i++) offer_to_neighbours(frontier[i]);
        shmem_barrier_all();
    }
}

/* The levels are those of a serial search, and each parent is a neighbour one level up. */
static void check(int repeat) {
    int *depth = private_array(vertices, sizeof *depth), root = root_of(repeat);
    for (int vertex = 0; vertex < vertices; vertex++) depth[vertex] = vertex == root ? 0 : NONE;
    for (int level = 0, grew = 1; grew; level++) {
        grew = 0;
        for (long i = 0; i < edges; i++) {
            int *from = &depth[list[i].from], *to = &depth[list[i].to];
            if (*to == NONE && *from == level) *to = level + 1, grew = 1;
            if (*from == NONE && *to == level) *from = level + 1, grew = 1;
        }
    }
    for (int slot = 0, vertex = me; vertex < vertices; slot++, vertex += npes) {
        expect(levels[slot] == depth[vertex], "a level is wrong");
        if (levels[slot] <= 0) continue;
        long i = firsts[slot];
        while (i < firsts[slot + 1] && neighbours[i] != parents[slot]) i++;
        expect(i < firsts[slot + 1] && depth[parents[slot]] == levels[slot] - 1, "a parent is wrong");
    }
    free(depth);
}

int main(int argc, char **argv) {
    start_app("bfs", "[LOG2_VERTICES]");
    scale = (int)argument(argc, argv, 1, 16, 28);
    vertices = 1 << scale;
    edges = (long)vertices * EDGE_FACTOR;
    slots = (vertices + npes - 1) / npes;
    build_graph();
    offers = symmetric_array(slots, sizeof *offers);
    parents = private_array(slots, sizeof *parents);
    levels = private_array(slots, sizeof *levels);
    frontier = private_array(slots, sizeof *frontier);
    measure_app(run, check);
    return 0;
}
