/* Reductions and scans of every type, on teams and active sets, apart and in place. The inputs are
 * chosen so that every order of evaluation gives exactly the same result. */
#include "groups.h"
#include "types.h"
#include <complex.h>
#include <float.h>

enum operation { AND, OR, XOR, MAX, MIN, SUM, PROD };
enum fold { reduce, to_all, inscan, exscan };

struct type {
    size_t width;
    int digits;
    /* A real type drops the imaginary part. */
    void (*store)(void *element, int64_t real, int64_t imaginary);
    bool (*equal)(const void *, const void *, size_t count);
};

#define DIGITS(T) \
    _Generic((T)0, float: FLT_MANT_DIG, float _Complex: FLT_MANT_DIG, double: DBL_MANT_DIG, \
             double _Complex: DBL_MANT_DIG, long double: LDBL_MANT_DIG < 64 ? LDBL_MANT_DIG : 64, \
             default: 8 * sizeof(T))
#define TYPE(N, T) \
    static void store_##N(void *element, int64_t real, int64_t imaginary) \
    { \
        *(T *)element = (T)((T)real + (T)(imaginary * (double _Complex)I)); \
    } \
    static bool equal_##N(const void *a, const void *b, size_t count) \
    { \
        for (size_t i = 0; i < count; i++) \
            if (((const T *)a)[i] != ((const T *)b)[i]) \
                return false; \
        return true; \
    } \
    static const struct type type_##N = {sizeof(T), DIGITS(T), store_##N, equal_##N};
RMA_TYPES(TYPE)
COMPLEX_TYPES(TYPE)

/* Two work arrays in turn are enough: nobody ends a reduction before all have ended the last. */
static void *work_array(void)
{
    static _Alignas(16) char arrays[2][LARGEST / 32 * 16 + 32 * SHMEM_REDUCE_MIN_WRKDATA_SIZE + 32];
    return arrays[sync_arrays_used % 2];
}

#define BITWISE(N, T, FOLD) \
    ROUTINE(N, T, and, AND, FOLD) ROUTINE(N, T, or, OR, FOLD) ROUTINE(N, T, xor, XOR, FOLD)
#define ORDERED(N, T, FOLD) ROUTINE(N, T, max, MAX, FOLD) ROUTINE(N, T, min, MIN, FOLD)
#define ARITHMETIC(N, T, FOLD) ROUTINE(N, T, sum, SUM, FOLD) ROUTINE(N, T, prod, PROD, FOLD)
#define TEAM_BITWISE(N, T) BITWISE(N, T, reduce)
#define TEAM_COMPLEX(N, T) \
    ARITHMETIC(N, T, reduce) ROUTINE(N, T, sum, SUM, inscan) ROUTINE(N, T, sum, SUM, exscan)
#define TEAM_REAL(N, T) TEAM_COMPLEX(N, T) ORDERED(N, T, reduce)
#define SET_COMPLEX(N, T) ARITHMETIC(N, T, to_all)
#define SET_REAL(N, T) SET_COMPLEX(N, T) ORDERED(N, T, to_all)
#define SET_INTEGER(N, T) SET_REAL(N, T) BITWISE(N, T, to_all)
#define ROUTINES \
    BITWISE_REDUCE_TYPES(TEAM_BITWISE) RMA_TYPES(TEAM_REAL) COMPLEX_TYPES(TEAM_COMPLEX) \
    OLD_INTEGER_TYPES(SET_INTEGER) REAL_TYPES(SET_REAL) COMPLEX_TYPES(SET_COMPLEX)

#define COMBINE_AND(a, b) a & b
#define COMBINE_OR(a, b) a | b
#define COMBINE_XOR(a, b) a ^ b
#define COMBINE_MAX(a, b) a > b ? a : b
#define COMBINE_MIN(a, b) a < b ? a : b
#define COMBINE_SUM(a, b) a + b
#define COMBINE_PROD(a, b) 1u * a * b /* Unsigned shorts would overflow as ints. */
#define CALL_reduce(NAME) CHECK(NAME(group->team, dest, source, count) == 0)
#define CALL_inscan CALL_reduce
#define CALL_exscan CALL_reduce
#define CALL_to_all(NAME) \
    long *sync = fresh_sync(group); \
    NAME(dest, source, count, ACTIVE_SET(group), work_array(), sync)
#define ROUTINE(N, T, NAME, OPERATION, FOLD) \
    static void call_##N##_##NAME##_##FOLD(const struct group *group, void *dest, \
                                           const void *source, size_t count) \
    { \
        CALL_##FOLD(shmem_##N##_##NAME##_##FOLD); \
    } \
    static void combine_##N##_##NAME##_##FOLD(void *total, const void *element) \
    { \
        T a = *(T *)total, b = *(const T *)element; \
        *(T *)total = (T)(COMBINE_##OPERATION(a, b)); \
    }
ROUTINES
#undef ROUTINE

static const struct routine {
    const char *name;
    const struct type *type;
    enum operation operation;
    enum fold fold;
    void (*call)(const struct group *, void *dest, const void *source, size_t count);
    void (*combine)(void *total, const void *element);
} routines[] = {
#define ROUTINE(N, T, NAME, OPERATION, FOLD) \
    {#N "_" #NAME "_" #FOLD, &type_##N, OPERATION, FOLD, call_##N##_##NAME##_##FOLD, \
     combine_##N##_##NAME##_##FOLD},
    ROUTINES};

/* Stores a member's input. Sums and products use all but the digits that they need to grow. */
static void input(void *element, const struct routine *routine, const struct group *group, int rank,
                  size_t index)
{
    uint64_t bits = hash(group->round * MAX_PES + rank, index);
    uint64_t turned = bits << 21 | bits >> 43, turned_twice = bits << 42 | bits >> 22;
    int spare = 64 - routine->type->digits + 5;
    int64_t real = bits, imaginary = 0;
    if (routine->operation == AND)
        real = bits | turned | turned_twice;
    if (routine->operation == OR)
        real = bits & turned & turned_twice;
    if (routine->operation >= SUM) {
        real = (int64_t)bits >> spare;
        imaginary = (int64_t)turned >> spare;
    }
    size_t place = (rank + index) % group->size;
    if (routine->operation == PROD && place > 0) {
        real = (bits % 2 ? 1 : -1) * (place == 1 ? 3 : 1);
        imaginary = place == 1 ? 2 : 0;
    }
    routine->type->store(element, real, imaginary);
}

/* Inputs repeat with a prime period, which makes long ones cheap to compute. */
enum { PERIOD = 37 };

static void repeat(unsigned char *array, size_t count, size_t width)
{
    for (size_t done = PERIOD; done < count; done *= 2)
        memcpy(array + done * width, array, (count - done < done ? count - done : done) * width);
}

static void expect(const struct routine *routine, const struct group *group, size_t count)
{
    size_t width = routine->type->width;
    int members = routine->fold == inscan   ? group->rank + 1
                  : routine->fold == exscan ? group->rank
                                            : group->size;
    void *element = alloca(width);
    for (size_t i = 0; i < count && i < PERIOD; i++) {
        void *total = expected + i * width;
        routine->type->store(total, 0, 0);
        for (int rank = 0; rank < members; rank++) {
            input(rank == 0 ? total : element, routine, group, rank, i);
            if (rank > 0)
                routine->combine(total, element);
        }
    }
    repeat(expected, count, width);
}

static void reduction(struct group *group, const struct routine *routine, size_t count,
                      bool in_place)
{
    unsigned round = ++group->round;
    size_t width = routine->type->width, bytes = count * width;
    enum region region = hash(round, 2) % REGIONS;
    DOING("%s of %zu on %s, %s%s", routine->name, count, group->name, region_names[region],
          in_place ? ", in place" : "");
    unsigned char *dest = fresh(group->team, region, bytes, skew(round, 0, width));
    unsigned char *source =
        in_place ? dest : sources[hash(round, 3) % REGIONS] + skew(round, 1, width);
    for (size_t i = 0; i < count && i < PERIOD; i++)
        input(source + i * width, routine, group, group->rank, i);
    repeat(source, count, width);
    memcpy(expected, source, bytes);

    routine->call(group, dest, source, count);
    if (!in_place) {
        CHECK(memcmp(source, expected, bytes) == 0);
        memset(source, 0, bytes);
    }
    expect(routine, group, count);
    /* Equal values may differ in their padding, or in the sign of a zero. */
    CHECK(memcmp(dest, expected, bytes) == 0 || routine->type->equal(dest, expected, count));
    check_guards(dest, bytes);
}

static bool suits(const struct routine *routine, const struct group *group)
{
    return (routine->fold == to_all) == group->is_active_set;
}

/* On the world, each routine's kernel meets a short, a medium and a long array. */
static void every_routine(struct group *group)
{
    EACH(routine, routines) {
        if (!suits(routine, group))
            continue;
        size_t width = routine->type->width;
        bool in_place = hash(routine - routines, group - groups) % 2;
        reduction(group, routine, 1 + (routine - routines) % 3, in_place);
        if (group->team != SHMEM_TEAM_WORLD)
            continue;
        reduction(group, routine, 700 / width, !in_place);
        reduction(group, routine, 3000 / width, in_place);
        reduction(group, routine, 4000 / width, !in_place);
        reduction(group, routine, 40000 / width + 1, in_place);
        DOING("%s of nothing on %s", routine->name, group->name);
        routine->call(group, NULL, NULL, 0);
        CHECK(shmem_team_sync(group->team) == 0);
    }
}

static void every_size(struct group *group)
{
    static const char *const swept[] = {
        "uint8_xor_reduce", "double_sum_reduce", "longdouble_max_reduce", "complexf_prod_reduce",
        "int_sum_inscan",   "short_sum_exscan",  "short_min_to_all",      "double_sum_to_all"};
    size_t found = 0;
    EACH(routine, routines) {
        EACH(name, swept) {
            if (strcmp(routine->name, *name) != 0)
                continue;
            found++;
            size_t width = routine->type->width, previous = 0;
            EACH_SIZE(bytes, group->limit) {
                size_t count = (bytes + width - 1) / width;
                if (count != previous && suits(routine, group))
                    reduction(group, routine, count, hash(group->round, 4) % 2);
                previous = count;
            }
        }
    }
    CHECK(found == LENGTH(swept));
}

/* The usual iterative solver: one source, two destinations in turn, and no barrier. */
static void buffers_are_reused_at_once(void)
{
    static long source, totals[2];
    for (long round = 0; round < 500; round++) {
        source = round * (me + 1);
        CHECK(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &totals[round % 2], &source, 1) == 0);
        CHECK(totals[round % 2] == round * npes * (npes + 1) / 2);
    }
}

/* PEs that rounded differently would disagree about whether a solver has converged. */
static void rounding_is_the_same_on_every_pe(void)
{
    double *source = (double *)sources[HEAP], *theirs = (double *)expected;
    for (size_t count = 1; count < 50000; count *= 6) {
        double *dest = (double *)fresh(SHMEM_TEAM_WORLD, HEAP, count * sizeof *dest, 0);
        for (size_t i = 0; i < count; i++)
            source[i] = (int64_t)hash(me, i) / 3.0;
        CHECK(shmem_double_sum_reduce(SHMEM_TEAM_WORLD, dest, source, count) == 0);
        shmem_sync_all();
        shmem_double_get(theirs, dest, count, right);
        CHECK(memcmp(dest, theirs, count * sizeof *dest) == 0);
        shmem_sync_all();
    }
}

int main(void)
{
    start();
    open_groups();

    on_every_group(every_routine);
    on_every_group(every_size);
    RUN(buffers_are_reused_at_once);
    RUN(rounding_is_the_same_on_every_pe);
    return finish();
}
