/* The memory barriers and atomic counters of the GASNet tools. The weak and the strong kinds are the
 * same, since handlers may run on another thread even in a client that has only one. */
#ifndef FARSIDE_GASNET_ATOMICS_H
#define FARSIDE_GASNET_ATOMICS_H

#include "language.h"

#define gasnett_compiler_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define gasnett_local_rmb() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define gasnett_local_wmb() __atomic_thread_fence(__ATOMIC_RELEASE)
#define gasnett_local_mb() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define gasnett_weak_rmb gasnett_local_rmb
#define gasnett_weak_wmb gasnett_local_wmb
#define gasnett_weak_mb gasnett_local_mb

/* An operation's last argument asks for barriers around it. */
#define GASNETT_ATOMIC_NONE 0
#define GASNETT_ATOMIC_RMB_PRE 1
#define GASNETT_ATOMIC_WMB_PRE 2
#define GASNETT_ATOMIC_MB_PRE 3
#define GASNETT_ATOMIC_RMB_POST 4
#define GASNETT_ATOMIC_WMB_POST 8
#define GASNETT_ATOMIC_MB_POST 12
#define GASNETT_ATOMIC_RMB_POST_IF_TRUE GASNETT_ATOMIC_RMB_POST
#define GASNETT_ATOMIC_RMB_POST_IF_FALSE GASNETT_ATOMIC_RMB_POST
#define GASNETT_ATOMIC_REL GASNETT_ATOMIC_WMB_PRE
#define GASNETT_ATOMIC_ACQ GASNETT_ATOMIC_RMB_POST
#define GASNETT_ATOMIC_ACQ_IF_TRUE GASNETT_ATOMIC_RMB_POST
#define GASNETT_ATOMIC_ACQ_IF_FALSE GASNETT_ATOMIC_RMB_POST

static __inline__ void farside_gasnet_barrier(int farside_kind) {
    if ((farside_kind & GASNETT_ATOMIC_MB_PRE) == GASNETT_ATOMIC_MB_PRE)
        gasnett_local_mb();
    else if (farside_kind & GASNETT_ATOMIC_MB_PRE)
        __atomic_thread_fence(__ATOMIC_ACQ_REL);
}

/* A function that runs `statement` between the barriers, and returns `result`. */
#define FARSIDE_ATOMIC_FUNCTION(Result, declarator, statement, result)                             \
    static __inline__ Result declarator {                                                          \
        farside_gasnet_barrier(farside_flags);                                                     \
        {                                                                                          \
            statement;                                                                             \
            farside_gasnet_barrier(farside_flags >> 2);                                            \
            return result;                                                                         \
        }                                                                                          \
    }

#define FARSIDE_ATOMIC_UPDATE(name, T, verb, builtin)                                              \
    FARSIDE_ATOMIC_FUNCTION(                                                                       \
        T, name##_##verb(name##_t *farside_p, T farside_value, int farside_flags),                 \
        const T farside_result = builtin(&farside_p->farside_word, farside_value, __ATOMIC_RELAXED), \
        farside_result)

/* Adding and subtracting give the new value, and swapping the old. */
#define FARSIDE_ATOMIC_FUNCTIONS(name, T)                                                          \
    FARSIDE_ATOMIC_UPDATE(name, T, add, __atomic_add_fetch)                                        \
    FARSIDE_ATOMIC_UPDATE(name, T, subtract, __atomic_sub_fetch)                                   \
    FARSIDE_ATOMIC_UPDATE(name, T, swap, __atomic_exchange_n)                                      \
    FARSIDE_ATOMIC_FUNCTION(                                                                       \
        T, name##_read(const name##_t *farside_p, int farside_flags),                              \
        const T farside_result = __atomic_load_n(&farside_p->farside_word, __ATOMIC_RELAXED),      \
        farside_result)                                                                            \
    FARSIDE_ATOMIC_FUNCTION(                                                                       \
        void, name##_set(name##_t *farside_p, T farside_value, int farside_flags),                 \
        __atomic_store_n(&farside_p->farside_word, farside_value, __ATOMIC_RELAXED), )             \
    FARSIDE_ATOMIC_FUNCTION(                                                                       \
        int,                                                                                       \
        name##_compare_and_swap(name##_t *farside_p, T farside_old, T farside_new, int farside_flags), \
        const int farside_result = __atomic_compare_exchange_n(                                    \
            &farside_p->farside_word, &farside_old, farside_new, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED), \
        farside_result)                                                                            \
    static __inline__ void name##_increment(name##_t *farside_p, int farside_flags) {              \
        name##_add(farside_p, 1, farside_flags);                                                   \
    }                                                                                              \
    static __inline__ void name##_decrement(name##_t *farside_p, int farside_flags) {              \
        name##_subtract(farside_p, 1, farside_flags);                                              \
    }                                                                                              \
    static __inline__ int name##_decrement_and_test(name##_t *farside_p, int farside_flags) {      \
        return name##_subtract(farside_p, 1, farside_flags) == 0;                                  \
    }

/* Clients may cast the address of any scalar of the right size. */
#define FARSIDE_ATOMICS(width, T)                                                                  \
    typedef struct __attribute__((__may_alias__)) {                                                \
        T farside_word;                                                                            \
    } gasnett_atomic##width##_t;                                                                   \
    typedef gasnett_atomic##width##_t gasnett_strongatomic##width##_t;                             \
    FARSIDE_ATOMIC_FUNCTIONS(gasnett_atomic##width, T)                                             \
    FARSIDE_ATOMIC_FUNCTIONS(gasnett_strongatomic##width, T)

FARSIDE_ATOMICS(, uint32_t)
FARSIDE_ATOMICS(32, uint32_t)
FARSIDE_ATOMICS(64, uint64_t)

#define gasnett_atomic32_init(value) {FARSIDE_CAST(uint32_t, value)}
#define gasnett_atomic64_init(value) {FARSIDE_CAST(uint64_t, value)}
#define gasnett_atomic_init gasnett_atomic32_init
#define gasnett_strongatomic_init gasnett_atomic32_init
#define gasnett_strongatomic32_init gasnett_atomic32_init
#define gasnett_strongatomic64_init gasnett_atomic64_init

typedef uint32_t gasnett_atomic_val_t;
typedef int32_t gasnett_atomic_sval_t;
#define gasnett_atomic_signed(value) FARSIDE_CAST(gasnett_atomic_sval_t, value)
#define GASNETT_ATOMIC_MAX UINT32_MAX
#define GASNETT_ATOMIC_SIGNED_MIN INT32_MIN
#define GASNETT_ATOMIC_SIGNED_MAX INT32_MAX

#define GASNETT_HAVE_ATOMIC_ADD_SUB 1
#define GASNETT_HAVE_ATOMIC_CAS 1
#define GASNETT_HAVE_STRONGATOMIC_ADD_SUB 1
#define GASNETT_HAVE_STRONGATOMIC_CAS 1

#endif
