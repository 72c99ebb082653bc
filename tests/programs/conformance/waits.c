/* Waiting and testing, on one variable and on many. */
#include "check.h"
#include "types.h"
#include <sched.h>

enum form { ONE, ALL, ANY, SOME, ALL_VECTOR, ANY_VECTOR, SOME_VECTOR, FORMS };
static const char *const form_names[] = {"one",        "all",        "any",        "some",
                                         "all_vector", "any_vector", "some_vector"};
enum { MOST = 70 };

struct call {
    enum form form;
    bool blocking;
    void *variables;
    size_t count, *indices;
    const int *status;
    int comparison;
    void *values; /* The forms with one value use the first. */
};

#define MANY(N, FORM, ...) \
    c->blocking ? shmem_##N##_wait_until_##FORM(__VA_ARGS__) : shmem_##N##_test_##FORM(__VA_ARGS__)
#define EVERY(N, FORM, ...) \
    c->blocking ? (shmem_##N##_wait_until_##FORM(__VA_ARGS__), 1) \
                : shmem_##N##_test_##FORM(__VA_ARGS__)
#define MANY_FORMS(N, UPPER, LOWER, VALUE) \
    case ALL##UPPER: \
        return EVERY(N, all##LOWER, c->variables, c->count, c->status, c->comparison, VALUE); \
    case ANY##UPPER: \
        return MANY(N, any##LOWER, c->variables, c->count, c->status, c->comparison, VALUE); \
    case SOME##UPPER: \
        return MANY(N, some##LOWER, c->variables, c->count, c->indices, c->status, c->comparison, \
                    VALUE);

/* Values travel through the tests as int64_t, and each type keeps its low bits. */
#define TYPE(N, T, SET) \
    static size_t call_##N(const struct call *c) \
    { \
        T *values = c->values; \
        switch (c->form) { \
            MANY_FORMS(N, , , *values) \
            MANY_FORMS(N, _VECTOR, _vector, values) \
        default: \
            return c->blocking ? (shmem_##N##_wait_until(c->variables, c->comparison, *values), 1) \
                               : shmem_##N##_test(c->variables, c->comparison, *values); \
        } \
    } \
    static void store_##N(void *array, size_t i, int64_t value) { ((T *)array)[i] = (T)value; } \
    static int order_##N(int64_t a, int64_t b) { return ((T)a > (T)b) - ((T)a < (T)b); } \
    static void send_##N(void *array, size_t i, int64_t value, int pe) \
    { \
        shmem_##N##_##SET((T *)array + i, (T)value, pe); \
    }
#define STANDARD_TYPE(N, T) TYPE(N, T, atomic_set)
#define SHORT_TYPE(N, T) TYPE(N, T, p)
STANDARD_AMO_TYPES(STANDARD_TYPE)
SHORT_TYPES(SHORT_TYPE)

static const struct type {
    const char *name;
    size_t width;
    size_t (*call)(const struct call *);
    void (*store)(void *, size_t, int64_t);
    int (*order)(int64_t, int64_t);
    void (*send)(void *, size_t, int64_t, int);
} types[] = {
#define ROW(N, T) {#N, sizeof(T), call_##N, store_##N, order_##N, send_##N},
    STANDARD_AMO_TYPES(ROW) SHORT_TYPES(ROW)};

/* The form with one value that has the same kind of result. */
static enum form quantifier(enum form form)
{
    return form >= ALL_VECTOR ? form - ALL_VECTOR + ALL : form;
}

static const int comparisons[] = {SHMEM_CMP_EQ, SHMEM_CMP_NE, SHMEM_CMP_GT,
                                  SHMEM_CMP_GE, SHMEM_CMP_LT, SHMEM_CMP_LE};

static bool holds(int comparison, int order)
{
    switch (comparison) {
    case SHMEM_CMP_EQ: return order == 0;
    case SHMEM_CMP_NE: return order != 0;
    case SHMEM_CMP_GT: return order > 0;
    case SHMEM_CMP_GE: return order >= 0;
    case SHMEM_CMP_LT: return order < 0;
    case SHMEM_CMP_LE: return order <= 0;
    }
    abort();
}

/* These tell signed from unsigned, and each width from the others. */
static const int64_t edges[] = {0,         1,         -1,        INT16_MAX, INT16_MIN, 1 << 16,
                                INT32_MAX, INT32_MIN, 1ll << 32, INT64_MAX, INT64_MIN};

static int64_t global_variables[MOST], *heap_variables;
static void *values;
static size_t indices[MOST + 1];

static void one_variable(void)
{
    EACH(type, types) EACH(comparison, comparisons) EACH(a, edges) EACH(b, edges) {
        DOING("%s, comparison %d of %jd with %jd", type->name, *comparison, (intmax_t)*a,
              (intmax_t)*b);
        memset(heap_variables, 0x5a, 24);
        type->store(heap_variables, 1, *a);
        type->store(values, 0, *b);
        struct call call = {.variables = (char *)heap_variables + type->width,
                            .comparison = *comparison, .values = values};
        call.blocking = holds(*comparison, type->order(*a, *b));
        CHECK(type->call(&call) == call.blocking);
        if (call.blocking) {
            call.blocking = false;
            CHECK(type->call(&call) == 1);
        }
    }
}

/* Checks a call against the variables that are both in its set and satisfied. */
static void check_call(const struct type *type, const struct call *call, const bool *ready,
                       size_t ready_count, size_t included)
{
    indices[call->count] = SIZE_MAX;
    size_t result = type->call(call);
    CHECK(indices[call->count] == SIZE_MAX);
    if (quantifier(call->form) == ALL) {
        CHECK(result == (ready_count == included));
    } else if (quantifier(call->form) == ANY) {
        CHECK(ready_count ? result < call->count && ready[result] : result == SIZE_MAX);
    } else {
        bool listed[MOST] = {false};
        CHECK(result == ready_count);
        for (size_t i = 0; i < result; i++) {
            CHECK(indices[i] < call->count && ready[indices[i]] && !listed[indices[i]]);
            listed[indices[i]] = true;
        }
    }
}

static void random_set(const struct type *type, enum form form, int comparison, unsigned trial)
{
    static const size_t counts[] = {0, 1, 2, 3, 9, MOST};
    enum { NO_MASK, NONE_MASKED, SOME_MASKED, ALL_MASKED, MASKS } mask = trial % MASKS;
    int status[MOST];
    bool ready[MOST] = {false};
    size_t included = 0, ready_count = 0;
    struct call call = {form, false, trial / MASKS % 2 ? heap_variables : global_variables,
                        counts[hash(trial, me) % LENGTH(counts)], indices,
                        mask == NO_MASK ? NULL : status, comparison, values};
    DOING("%s %s, comparison %d, trial %u", type->name, form_names[form], comparison, trial);

    for (size_t i = 0; i < call.count; i++) {
        int64_t variable = edges[hash(trial, 3 * i) % LENGTH(edges)];
        int64_t value = edges[hash(trial, form >= ALL_VECTOR ? 3 * i + 1 : 1) % LENGTH(edges)];
        bool masked = mask == ALL_MASKED || (mask == SOME_MASKED && hash(trial, 3 * i + 2) % 2);
        type->store(call.variables, i, variable);
        type->store(values, i, value);
        status[i] = !masked ? 0 : i % 2 ? -1 : 256; /* Any nonzero value excludes. */
        ready[i] = !masked && holds(comparison, type->order(variable, value));
        included += !masked;
        ready_count += ready[i];
    }
    check_call(type, &call, ready, ready_count, included);
    call.blocking = true;
    if (ready_count == included || (ready_count > 0 && quantifier(form) != ALL))
        check_call(type, &call, ready, ready_count, included);
}

static void many_variables(void)
{
    unsigned trial = 0;
    EACH(type, types)
        for (enum form form = ALL; form < FORMS; form++)
            EACH(comparison, comparisons)
                for (int i = 0; i < 24; i++)
                    random_set(type, form, *comparison, trial++);
}

static void empty_sets_take_null_pointers(void)
{
    EACH(type, types) {
        for (enum form form = ALL; form < FORMS; form++) {
            for (int blocking = 0; blocking <= 1; blocking++) {
                DOING("%s %s of nothing", type->name, form_names[form]);
                struct call call = {.form = form, .blocking = blocking, .comparison = SHMEM_CMP_EQ,
                                    .values = form >= ALL_VECTOR ? NULL : values};
                check_call(type, &call, NULL, 0, 0);
            }
        }
    }
}

/* A series of calls must return every satisfied index, even with calls on other arrays between. */
static void any_is_fair(void)
{
    enum { COUNT = 6 };
    memset(global_variables, 0, sizeof global_variables);
    memset(heap_variables, 0, sizeof global_variables);
    memset(values, 0, sizeof global_variables);
    EACH(type, types) {
        for (enum form form = ANY; form < FORMS; form += ANY_VECTOR - ANY) {
            for (int trial = 0; trial < 8; trial++) {
                int others = trial / 2;
                DOING("%s %s, with %d other calls between", type->name, form_names[form], others);
                struct call call = {.form = form, .blocking = trial % 2,
                                    .variables = heap_variables, .count = COUNT,
                                    .comparison = SHMEM_CMP_EQ, .values = values};
                struct call other = call;
                other.variables = global_variables;
                unsigned seen = 0;
                for (int calls = 0; seen != (1u << COUNT) - 1; calls++) {
                    CHECK(calls < 10000);
                    size_t index = type->call(&call);
                    CHECK(index < COUNT);
                    seen |= 1u << index;
                    for (int i = 0; i < others; i++)
                        CHECK(type->call(&other) < COUNT);
                }
            }
        }
    }
}

/* The left neighbour satisfies the condition late. Variable 1 is masked and never changes. */
static void await_neighbour(const struct type *type, enum form form, bool blocking, void *variables)
{
    static const int status[] = {0, 1, 0};
    static int payload;
    DOING("%s %s, %s a neighbour", type->name, form_names[form], blocking ? "awaiting" : "polling");
    payload = 0;
    for (size_t i = 0; i < LENGTH(status); i++) {
        type->store(variables, i, 0);
        type->store(values, i, 7);
    }
    shmem_sync_all();

    if (me == 0)
        dawdle(100);
    if (quantifier(form) == ALL)
        type->send(variables, 0, 7, right);
    shmem_int_p(&payload, 1, right);
    shmem_fence();
    type->send(variables, form == ONE ? 0 : 2, 7, right);

    struct call call = {form, blocking, variables, 3, indices, status, SHMEM_CMP_EQ, values};
    size_t not_yet = quantifier(form) == ANY ? SIZE_MAX : 0, result;
    while ((result = type->call(&call)) == not_yet) {
        CHECK(!blocking);
        sched_yield();
    }
    CHECK(result == (quantifier(form) == ANY ? 2 : 1));
    CHECK(quantifier(form) != SOME || indices[0] == 2);
    CHECK(payload == 1);
    shmem_barrier_all();
}

static void remote_updates(void)
{
    EACH(type, types) {
        for (enum form form = 0; form < FORMS; form++) {
            await_neighbour(type, form, true, form % 2 ? global_variables : heap_variables);
            await_neighbour(type, form, false, form % 2 ? heap_variables : global_variables);
        }
    }
}

/* By now the waiters are asleep, and neither a put nor a plain store makes a system call. */
static void long_waits_end(void)
{
    static long by_put, by_store;
    if (me == 0) {
        dawdle(30000);
        for (int pe = 0; pe < npes; pe++)
            shmem_long_p(&by_put, 1, pe);
        shmem_quiet();
        dawdle(30000);
        for (int pe = 0; pe < npes; pe++) {
            long *direct = shmem_ptr(&by_store, pe);
            if (direct)
                __atomic_store_n(direct, 1, __ATOMIC_RELEASE);
            else
                shmem_long_atomic_set(&by_store, 1, pe);
        }
    }
    shmem_long_wait_until(&by_put, SHMEM_CMP_NE, 0);
    shmem_long_wait_until(&by_store, SHMEM_CMP_NE, 0);
    CHECK(by_put == 1 && by_store == 1);
}

int main(void)
{
    start();
    heap_variables = must(shmem_malloc(sizeof global_variables));
    values = must(calloc(1, sizeof global_variables));

    RUN(one_variable);
    RUN(many_variables);
    RUN(empty_sets_take_null_pointers);
    RUN(any_is_fair);
    RUN(remote_updates);
    RUN(long_waits_end);
    return finish();
}
