/* What the generated routines_*.c instantiate: the step from a typed routine to its entry point. */
#ifndef FARSIDE_WRAPPER_H
#define FARSIDE_WRAPPER_H

#define FARSIDE_NO_INLINE
#include <pshmem.h>

#include <farside/direct.h>
#include <string.h>

#include "combine.h"
#include "entry.h"

/* Some parameters of the standard, such as hints and work arrays, have no use here. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* A static link that takes any routine takes load.c, and so the constructor. */
__attribute__((used)) static const void *const needs_constructor = &farside_fast_path;

/* The routine's public name: weak, so that a tool may define it too. */
#define REPLACEABLE(name) extern __typeof__(p##name) name __attribute__((weak, alias("p" #name)));

/* Once the routine is done, a crash takes the thread out of the body of shmemx_run_resilient. The
 * jump starts here, so that it crosses no frame of the runtime. */
#define COMMUNICATES __attribute__((cleanup(leave_after_crash))) const char communicates = 0

extern __attribute__((visibility("hidden"))) void (*volatile farside_leave_body)(void);

static inline void leave_after_crash(const char *unused) {
    void (*const leave)(void) = farside_leave_body;
    if (__builtin_expect(leave != NULL, 0))
        leave();
}

#define HANDLE(handle) ((farside_handle)(handle))
#define WORLD HANDLE(SHMEM_TEAM_WORLD)
#define IS_SIGNED(T) ((T)-1 < (T)1)

/* Queries. */

#define REQUIRE(routine, pointer)                                                                  \
    ((pointer) ? (void)0 : farside_reject(routine, #pointer " is a null pointer"))
#define ANSWER(routine, pointer, value) (REQUIRE(routine, pointer), *(pointer) = (value))

static inline void do_nothing(void) {}

static inline int init_thread(const char *routine, int requested, int *provided) {
    ANSWER(routine, provided, farside_init_thread(routine, requested));
    return 0;
}

static inline void get_version(const char *routine, int *major, int *minor) {
    ANSWER(routine, major, SHMEM_MAJOR_VERSION);
    ANSWER(routine, minor, SHMEM_MINOR_VERSION);
}

static inline void get_name(const char *routine, char *name) {
    REQUIRE(routine, name);
    strcpy(name, SHMEM_VENDOR_STRING);
}

/* Single elements. */

#define PUT_ONE(routine, T, ctx, dest, value, pe)                                                  \
    farside_put(routine, HANDLE(ctx), dest, &(T){value}, 1, sizeof(T), pe)

#define GET_ONE(routine, T, ctx, source, pe)                                                       \
    ({                                                                                             \
        T element;                                                                                 \
        farside_get(routine, HANDLE(ctx), &element, source, 1, sizeof(T), pe);                     \
        element;                                                                                   \
    })

/* Atomics. */

#define FARSIDE_SET FARSIDE_SWAP

#define WORD(T) __typeof__(__builtin_choose_expr(sizeof(T) == 4, (uint32_t)0, (uint64_t)0))
#define PUN(From, To, x) (((union { From from; To to; }){.from = (x)}).to)
#define BITS(T, value) PUN(T, WORD(T), value)

#define FETCHING(routine, op, T, ctx, dest, value, expected, pe)                                   \
    PUN(WORD(T), T,                                                                                \
        farside_atomic_fetch(routine, HANDLE(ctx), op, dest, sizeof(T), BITS(T, value),            \
                             BITS(T, expected), pe))

#define FETCHING_NBI(routine, op, T, ctx, dest, value, expected, pe, fetched)                      \
    farside_atomic_fetch_nbi(routine, HANDLE(ctx), op, fetched, dest, sizeof(T), BITS(T, value),   \
                             BITS(T, expected), pe)

#define UPDATING(routine, op, T, ctx, dest, value, expected, pe)                                   \
    farside_updates[op][sizeof(T) == 8](dest, BITS(T, value), pe, HANDLE(ctx), routine)

/* Reductions. */

#define NUMBER(T)                                                                                  \
    _Generic((T)0,                                                                                 \
        float: FARSIDE_FLOAT,                                                                      \
        double: FARSIDE_FLOAT,                                                                     \
        long double: FARSIDE_LONG_DOUBLE,                                                          \
        float _Complex: FARSIDE_COMPLEX,                                                           \
        double _Complex: FARSIDE_COMPLEX,                                                          \
        default: IS_SIGNED(__typeof__(__real__(T) 0)) ? FARSIDE_SIGNED : FARSIDE_UNSIGNED)

#define COMBINE(T, op)                                                                             \
    _Generic((T)0,                                                                                 \
        long double: farside_combine_long_double[op],                                              \
        float _Complex: farside_combine_complex_float[op],                                         \
        double _Complex: farside_combine_complex_double[op],                                       \
        default: NULL)

#define REDUCTION(T, fold, op)                                                                     \
    (&(const struct farside_reduction){fold, op, NUMBER(T), sizeof(T), COMBINE(T, op)})

static inline size_t checked_count(const char *routine, int nreduce) {
    if (nreduce < 0)
        farside_reject(routine, "nreduce is negative");
    return (size_t)nreduce;
}

#endif
