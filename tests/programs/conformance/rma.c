/* Puts and gets: typed, sized and in bytes; scalar, contiguous, strided and signalling. */
#include "buffers.h"
#include "routes.h"
#include "types.h"
#include <sys/mman.h>
#include <unistd.h>

enum form { PUT, PUT_NBI, SIGNAL, SIGNAL_NBI, IPUT, IBPUT, GET, GET_NBI, IGET, IBGET, FORMS };
static const char *const form_names[] = {
    "put", "put_nbi", "put_signal", "put_signal_nbi", "iput", "ibput",
    "get", "get_nbi", "iget", "ibget"};

/* In elements. The contiguous forms move `blocks` blocks of 1 with strides of 1. */
struct shape {
    size_t dest_stride, source_stride, block, blocks;
};

struct call {
    const struct route *route;
    enum form form;
    void *dest;
    const void *source;
    struct shape shape;
    uint64_t *signal, value;
    int operation, pe;
};

#define PLAIN(NAME) VIA(c->route, NAME, c->dest, c->source, c->shape.blocks, c->pe)
#define SIGNALLING(NAME) \
    VIA(c->route, NAME, c->dest, c->source, c->shape.blocks, c->signal, c->value, c->operation, \
        c->pe)
#define STRIDED(NAME, ...) \
    VIA(c->route, NAME, c->dest, c->source, c->shape.dest_stride, c->shape.source_stride, \
        __VA_ARGS__, c->pe)

#define CONTIGUOUS_FORMS(PREFIX, SUFFIX) \
    case PUT: PLAIN(PREFIX##put##SUFFIX); break; \
    case GET: PLAIN(PREFIX##get##SUFFIX); break; \
    case PUT_NBI: PLAIN(PREFIX##put##SUFFIX##_nbi); break; \
    case GET_NBI: PLAIN(PREFIX##get##SUFFIX##_nbi); break; \
    case SIGNAL: SIGNALLING(PREFIX##put##SUFFIX##_signal); break; \
    case SIGNAL_NBI: SIGNALLING(PREFIX##put##SUFFIX##_signal_nbi); break;
#define STRIDED_FORMS(PREFIX, SUFFIX) \
    case IPUT: STRIDED(PREFIX##iput##SUFFIX, c->shape.blocks); break; \
    case IGET: STRIDED(PREFIX##iget##SUFFIX, c->shape.blocks); break; \
    case IBPUT: STRIDED(PREFIX##ibput##SUFFIX, c->shape.block, c->shape.blocks); break; \
    case IBGET: STRIDED(PREFIX##ibget##SUFFIX, c->shape.block, c->shape.blocks); break;
#define CALLER(NAME, CASES) \
    static void call_##NAME(const struct call *c) \
    { \
        switch (c->form) { \
            CASES \
        default: CHECK(!"the family has this form"); \
        } \
    }
#define TYPED_CALLER(N, T) CALLER(N, CONTIGUOUS_FORMS(N##_, ) STRIDED_FORMS(N##_, ))
#define SIZED_CALLER(BITS) CALLER(BITS, CONTIGUOUS_FORMS(, BITS) STRIDED_FORMS(, BITS))
RMA_TYPES(TYPED_CALLER)
RMA_SIZES(SIZED_CALLER)
CALLER(mem, CONTIGUOUS_FORMS(, mem))

struct family {
    const char *name;
    size_t width;
    void (*call)(const struct call *);
};
#define TYPED_FAMILY(N, T) {#N, sizeof(T), call_##N},
#define SIZED_FAMILY(BITS) {#BITS, BITS / 8, call_##BITS},
static const struct family typed[] = {RMA_TYPES(TYPED_FAMILY)};
static const struct family sized[] = {RMA_SIZES(SIZED_FAMILY)};
static const struct family bytewise = {"mem", 1, call_mem};

static bool is_strided(enum form form)
{
    return form == IPUT || form == IBPUT || form == IGET || form == IBGET;
}

static void expect(const unsigned char *source, struct shape shape, size_t width)
{
    if (shape.dest_stride == shape.block && shape.source_stride == shape.block) {
        memcpy(expected, source, shape.blocks * shape.block * width);
        return;
    }
    memset(expected, BLANK, span(shape.dest_stride, shape.block, shape.blocks, width));
    for (size_t i = 0; i < shape.blocks; i++)
        memcpy(expected + i * shape.dest_stride * width, source + i * shape.source_stride * width,
               shape.block * width);
}

static unsigned char *private_buffer;

/* Every PE puts to, or gets from, the PE `distance` to its right, and checks what it received. */
static void transfer(const struct family *family, const struct route *route, enum form form,
                     enum region region, struct shape shape, int distance)
{
    static unsigned round;
    static uint64_t signals[1 << 14], *signal = signals;
    round++;
    size_t width = family->width;
    size_t dest_bytes = span(shape.dest_stride, shape.block, shape.blocks, width);
    size_t source_bytes = span(shape.source_stride, shape.block, shape.blocks, width);
    size_t dest_skew = skew(round, 0, width), source_skew = skew(round, 1, width);
    int target = (me + distance) % npes, origin = (me + npes - distance % npes) % npes;
    struct call call = {.route = route, .form = form, .shape = shape, .pe = number(route, target)};
    DOING("%s %s, %s, %s, %zu blocks of %zu, strides %zu and %zu, skews %zu and %zu", family->name,
          form_names[form], route->name, region_names[region], shape.blocks, shape.block,
          shape.dest_stride, shape.source_stride, dest_skew, source_skew);

    if (form >= GET) {
        memset(private_buffer, BLANK, GUARD + dest_skew + dest_bytes + GUARD);
        call.dest = private_buffer + GUARD + dest_skew;
        call.source = sources[region] + source_skew;
        expect(noise(target, region) + source_skew, shape, width);
        family->call(&call);
        if (form == GET_NBI)
            quiet(route);
        check_as_expected(call.dest, dest_bytes);
        return;
    }

    bool signalling = form == SIGNAL || form == SIGNAL_NBI;
    if (signalling) {
        CHECK(++signal < signals + LENGTH(signals));
        call.signal = signal;
        call.value = hash(round, 2) | 1;
        call.operation = hash(round, 3) % 2 ? SHMEM_SIGNAL_ADD : SHMEM_SIGNAL_SET;
    }
    call.dest = fresh(SHMEM_TEAM_WORLD, region, dest_bytes, dest_skew);
    call.source = memcpy(private_buffer + source_skew, noise(me, round), source_bytes);
    expect(noise(origin, round), shape, width);
    family->call(&call);
    if (form == PUT_NBI || form == SIGNAL_NBI)
        quiet(route);
    memset(private_buffer + source_skew, 0, source_bytes); /* The source is ours again. */
    if (signalling) {
        CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_NE, 0) == call.value);
    } else {
        quiet(route);
        shmem_sync_all();
    }
    check_as_expected(call.dest, dest_bytes);
}

static struct shape contiguous(size_t count)
{
    return (struct shape){1, 1, 1, count};
}

static struct shape shape_for(enum form form, size_t count)
{
    if (form == IBPUT || form == IBGET)
        return (struct shape){5, 4, 3, count};
    return is_strided(form) ? (struct shape){2, 3, 1, count} : contiguous(count);
}

static void every_form_of(const struct family *family)
{
    EACH(route, routes) {
        for (enum form form = 0; form < FORMS; form++) {
            if (family == &bytewise && is_strided(form))
                continue;
            enum region region = (route - routes) % REGIONS;
            transfer(family, route, form, region, shape_for(form, 1), 1);
            transfer(family, route, form, !region, shape_for(form, 11), 1);

            /* Null pointers are legal with a length of zero, and the signal is still sent. */
            static uint64_t signal, sent;
            struct call nothing = {route,   form, NULL, NULL, shape_for(form, 0),
                                   &signal, 1,    SHMEM_SIGNAL_ADD, number(route, right)};
            family->call(&nothing);
            quiet(route);
            if (form == SIGNAL || form == SIGNAL_NBI)
                shmem_signal_wait_until(&signal, SHMEM_CMP_GE, ++sent);
            if (form == IBPUT || form == IBGET) {
                nothing.shape = (struct shape){1, 1, 0, 3};
                family->call(&nothing);
            }
        }
    }
}

static void every_routine(void)
{
    EACH(family, typed)
        every_form_of(family);
    EACH(family, sized)
        every_form_of(family);
    every_form_of(&bytewise);
}

/* The values fill the type, and a long double's need more digits than a double has. */
#define SCALAR_TEST(N, T) \
    static void scalar_##N(const struct route *route, enum region region) \
    { \
        DOING(#N " p and g, %s, %s", route->name, region_names[region]); \
        T mine = (T)(int64_t)hash(me, 0), lefts = (T)(int64_t)hash(left, 0); \
        T *dest = (T *)fresh(SHMEM_TEAM_WORLD, region, sizeof(T), sizeof(T)); \
        VIA(route, N##_p, dest, mine, number(route, right)); \
        quiet(route); \
        shmem_sync_all(); \
        CHECK(*dest == lefts); \
        check_guards((unsigned char *)dest, sizeof(T)); \
        CHECK(VIA(route, N##_g, dest, number(route, right)) == mine); \
        shmem_sync_all(); \
    }
RMA_TYPES(SCALAR_TEST)

static void scalars(void)
{
#define RUN_SCALAR(N, T) scalar_##N(route, region);
    EACH(route, routes) {
        for (enum region region = 0; region < REGIONS; region++) {
            RMA_TYPES(RUN_SCALAR)
        }
    }
}

/* A header may treat a length that the compiler knows in its own way. */
#define CONSTANT_LENGTH(BYTES) \
    for (enum region region = 0; region < REGIONS; region++) { \
        DOING("a constant %d bytes, %s", BYTES, region_names[region]); \
        unsigned char *dest = fresh(SHMEM_TEAM_WORLD, region, BYTES, 3), back[BYTES]; \
        shmem_putmem(dest, noise(me, BYTES), BYTES, right); \
        shmem_barrier_all(); \
        expect(noise(left, BYTES), contiguous(BYTES), 1); \
        check_as_expected(dest, BYTES); \
        shmem_getmem(back, dest, BYTES, right); \
        CHECK(memcmp(back, noise(me, BYTES), BYTES) == 0); \
        shmem_barrier_all(); \
    }

static void constant_lengths(void)
{
    CONSTANT_LENGTH(1) CONSTANT_LENGTH(2) CONSTANT_LENGTH(3) CONSTANT_LENGTH(4)
    CONSTANT_LENGTH(8) CONSTANT_LENGTH(16) CONSTANT_LENGTH(24) CONSTANT_LENGTH(64)
}

static void every_size(void)
{
    unsigned turn = 0;
    EACH_SIZE(bytes, LARGEST) {
        for (enum form form = 0; form < FORMS; form++, turn++)
            if (!is_strided(form))
                transfer(&bytewise, &routes[hash(turn, 0) % LENGTH(routes)], form,
                         hash(turn, 1) % REGIONS, contiguous(bytes), 1);
    }
}

static void every_peer(void)
{
    for (int distance = 0; distance < npes; distance++)
        for (enum form form = 0; form < FORMS; form++)
            EACH(route, routes)
                transfer(&sized[2], route, form, form % REGIONS, shape_for(form, 9), distance);
}

/* Small strides have vector kernels, with tails, so each pair meets several counts. */
static void every_stride(void)
{
    static const size_t strides[] = {1, 2, 3, 4, 5, 8, 17};
    static const size_t counts[][4] = {{2, 3, 7, 8}, {15, 16, 17, 33}, {64, 65, 257, 1031}};
    unsigned turn = 0;
    EACH(family, sized) {
        EACH(dest_stride, strides) {
            EACH(source_stride, strides) {
                EACH(choices, counts) {
                    struct shape shape = {*dest_stride, *source_stride, 1,
                                          (*choices)[hash(++turn, 0) % 4]};
                    transfer(family, routes, IPUT, turn % REGIONS, shape, 1);
                    transfer(family, routes, IGET, turn % REGIONS, shape, 1);
                }
            }
        }
        struct shape lengthy = {2, 3, 1, 20011};
        transfer(family, routes, IPUT, HEAP, lengthy, 1);
        transfer(family, routes, IGET, GLOBAL, lengthy, 1);
    }
}

static void every_block(void)
{
    static const size_t blocks[] = {1, 2, 3, 4, 8, 16, 33, 1000};
    static const size_t gaps[][2] = {{0, 0}, {0, 1}, {1, 0}, {8, 3}};
    unsigned turn = 0;
    EACH(family, sized) {
        EACH(block, blocks) {
            EACH(gap, gaps) {
                struct shape shape = {*block + (*gap)[0], *block + (*gap)[1], *block,
                                      1 + hash(++turn, 0) % 40};
                transfer(family, routes, IBPUT, turn % REGIONS, shape, 1);
                transfer(family, routes, IBGET, turn % REGIONS, shape, 1);
            }
        }
    }
}

/* A kernel that rewrote the gaps between its elements would undo another PE's puts. */
static void interleaved_puts_leave_each_other_alone(void)
{
    enum { COUNT = 2000 };
    for (unsigned round = 0; round < 20; round++) {
        const struct family *family = &sized[round % LENGTH(sized)];
        size_t width = family->width, bytes = COUNT * width * npes;
        unsigned char *dest = fresh(SHMEM_TEAM_WORLD, round % REGIONS, bytes, 0);
        memcpy(private_buffer, noise(0, round), bytes);
        shmem_sync_all();
        family->call(&(struct call){.route = routes, .form = IPUT, .dest = dest + me * width,
                                    .source = private_buffer + me * width,
                                    .shape = {npes, npes, 1, COUNT}, .pe = 0});
        shmem_barrier_all();
        expect(noise(0, round), contiguous(bytes), 1);
        if (me == 0)
            check_as_expected(dest, bytes);
    }
}

/* The private side ends at an inaccessible page, so a kernel that overruns it crashes. */
static void strided_copies_stay_within_their_buffers(void)
{
    size_t page = sysconf(_SC_PAGESIZE), room = 4 * page;
    unsigned char *map =
        mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(map != MAP_FAILED && mprotect(map + room, page, PROT_NONE) == 0);
    EACH(family, sized) {
        for (size_t stride = 1; stride <= 4; stride++) {
            for (size_t count = 63; count <= 65; count++) {
                size_t width = family->width, bytes = span(stride, 1, count, width);
                unsigned char *edge = map + room - bytes;
                unsigned char *dest = fresh(SHMEM_TEAM_WORLD, HEAP, count * width, 0);
                DOING("%zu elements of %s bits, stride %zu", count, family->name, stride);
                family->call(&(struct call){.route = routes, .form = IGET, .dest = edge,
                                            .source = sources[HEAP],
                                            .shape = {stride, 1, 1, count}, .pe = right});
                family->call(&(struct call){.route = routes, .form = IPUT, .dest = dest,
                                            .source = edge, .shape = {1, stride, 1, count},
                                            .pe = right});
                shmem_barrier_all();
                expect(noise(me, HEAP), contiguous(count), width);
                check_as_expected(dest, count * width);
            }
        }
    }
    munmap(map, room + page);
}

int main(void)
{
    start();
    open_routes();
    open_buffers();
    private_buffer = must(aligned_alloc(64, ARENA));
    for (enum region region = 0; region < REGIONS; region++)
        memcpy(sources[region], noise(me, region), ARENA);
    shmem_barrier_all();

    RUN(every_routine);
    RUN(scalars);
    RUN(constant_lengths);
    RUN(every_size);
    RUN(every_peer);
    RUN(every_stride);
    RUN(every_block);
    RUN(interleaved_puts_leave_each_other_alone);
    RUN(strided_copies_stay_within_their_buffers);
    return finish();
}
