/* Operations on the memory of this node's PEs, shared by the inline forms and the library.
 *
 * Each FARSIDE_TRY_ macro is the first statement of a routine, and returns from it if the operation
 * is done. Whatever it leaves, mistakes included, is for the runtime. */
#ifndef FARSIDE_DIRECT_H
#define FARSIDE_DIRECT_H

#include "fast_path.h"
#include "language.h"

#ifdef __cplusplus
#define FARSIDE_HELPER inline __attribute__((__always_inline__))
#else
/* Not static, since the inline forms have external linkage. */
#define FARSIDE_HELPER extern __inline__ __attribute__((__gnu_inline__, __always_inline__))
#endif

#define FARSIDE_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define FARSIDE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define FARSIDE_NUMBER(pointer) FARSIDE_REINTERPRET(uintptr_t, pointer)

/* Finding the target. */

/* The heaps' table, at an address that the compiler keeps in a register: loads through one are
 * shorter, and a loop of them is faster, than loads relative to the program counter. */
FARSIDE_HELPER const struct farside_fast_path_heaps *farside_heaps(void) {
    const struct farside_fast_path_heaps *farside_address = &farside_fast_path_heaps;
    __asm__("" : "+r"(farside_address));
    return farside_address;
}

FARSIDE_HELPER int farside_fits(uintptr_t farside_offset, size_t farside_bytes,
                                uintptr_t farside_size) {
    return FARSIDE_LIKELY(farside_offset < farside_size) &&
           (farside_bytes == 1 || FARSIDE_LIKELY(farside_offset + farside_bytes <= farside_size));
}

FARSIDE_HELPER int farside_within(const struct farside_fast_path *farside_path,
                                  uintptr_t farside_region, const volatile void *farside_object,
                                  size_t farside_bytes, uintptr_t *farside_offset) {
    *farside_offset = FARSIDE_NUMBER(farside_object) - farside_path->farside_start[farside_region];
    return farside_fits(*farside_offset, farside_bytes, farside_path->farside_size[farside_region]);
}

/* These set *farside_target to where this process sees a PE's copy of an object, if they find it. */

FARSIDE_HELPER int farside_reach_heap(const void *farside_object, size_t farside_bytes,
                                      uintptr_t farside_index, void **farside_target) {
    const struct farside_fast_path_heaps *const farside_path = farside_heaps();
    const uintptr_t farside_offset = FARSIDE_NUMBER(farside_object) - FARSIDE_FAST_PATH_HEAP;
    const uintptr_t farside_pes = farside_path->farside_pes;
    char *farside_view;
    /* Otherwise gcc warns of the subscripts below, where it knows a PE to be a later one. */
    if (farside_pes > FARSIDE_FAST_PATH_PES)
        __builtin_unreachable();
    if (FARSIDE_UNLIKELY(farside_index >= farside_pes) ||
        !farside_fits(farside_offset, farside_bytes, farside_path->farside_size[farside_index]))
        return 0;
    farside_view = farside_path->farside_view[farside_index];
#ifndef __x86_64__
    /* The view is entered before the size, but only x86 keeps their loads in order. */
    if (FARSIDE_UNLIKELY(!farside_view))
        return 0;
#endif
    *farside_target = farside_view + farside_offset;
    return 1;
}

FARSIDE_HELPER int farside_reach_any(const void *farside_object, size_t farside_bytes,
                                     uintptr_t farside_index, void **farside_target) {
    const struct farside_fast_path *const farside_path = &farside_fast_path;
    uintptr_t farside_offset;
    char *farside_view;
    if (FARSIDE_UNLIKELY(farside_index >= farside_path->farside_pes))
        return 0;
    /* Every program has a first region, so this is how a PE on another node leaves early. */
    farside_view = farside_path->farside_views[0][farside_index];
    if (!farside_view)
        return 0;
    if (!farside_within(farside_path, 0, farside_object, farside_bytes, &farside_offset)) {
        if (farside_within(farside_path, 1, farside_object, farside_bytes, &farside_offset))
            farside_view = farside_path->farside_views[1][farside_index];
        else if (farside_within(farside_path, 2, farside_object, farside_bytes, &farside_offset))
            farside_view = farside_path->farside_views[2][farside_index];
        else
            return 0;
        if (FARSIDE_UNLIKELY(!farside_view))
            return 0;
    }
    *farside_target = farside_view + farside_offset;
    return 1;
}

FARSIDE_HELPER int farside_numbers_like_world(shmem_ctx_t farside_ctx) {
    return (FARSIDE_NUMBER(farside_ctx) & 1) != 0;
}

/* The heap comes first, and alone takes no jump. */
FARSIDE_HELPER int farside_reach(shmem_ctx_t farside_ctx, const void *farside_object,
                                 size_t farside_bytes, int farside_pe, void **farside_target) {
    const uintptr_t farside_index = FARSIDE_CAST(uint32_t, farside_pe);
    return FARSIDE_LIKELY(farside_numbers_like_world(farside_ctx)) &&
           (FARSIDE_LIKELY(
                farside_reach_heap(farside_object, farside_bytes, farside_index, farside_target)) ||
            farside_reach_any(farside_object, farside_bytes, farside_index, farside_target));
}

/* An element that is aligned, as its pointer's type says, lies wherever its first byte does. */
FARSIDE_HELPER int farside_reach_element(shmem_ctx_t farside_ctx, const void *farside_object,
                                         int farside_pe, void **farside_target) {
    return farside_reach(farside_ctx, farside_object, 1, farside_pe, farside_target);
}

FARSIDE_HELPER int farside_reach_aligned(shmem_ctx_t farside_ctx, const void *farside_object,
                                         size_t farside_bytes, int farside_pe,
                                         void **farside_target) {
    return FARSIDE_LIKELY(FARSIDE_NUMBER(farside_object) % farside_bytes == 0) &&
           farside_reach_element(farside_ctx, farside_object, farside_pe, farside_target);
}

/* Puts and gets. */

/* A program may move any object through a routine of its size, wherever the object lies. */
#define FARSIDE_DECLARE_ELEMENT(T)                                                                 \
    typedef T __attribute__((__may_alias__, __aligned__(1))) farside_element

/* A get is complete on return, so no later load may overtake it. On x86 none does. */
#ifdef __x86_64__
#define FARSIDE_FINISH_GET() ((void)0)
#else
#define FARSIDE_FINISH_GET() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#endif

#define FARSIDE_TRY_P(T, ctx, dest, value, pe)                                                     \
    void *farside_target;                                                                          \
    if (farside_reach_element(ctx, dest, pe, &farside_target)) {                                   \
        FARSIDE_DECLARE_ELEMENT(T);                                                                \
        *FARSIDE_CAST(volatile farside_element *, farside_target) = value;                         \
        return;                                                                                    \
    }

#define FARSIDE_TRY_G(T, ctx, source, pe)                                                          \
    void *farside_target;                                                                          \
    if (farside_reach_element(ctx, source, pe, &farside_target)) {                                 \
        FARSIDE_DECLARE_ELEMENT(T);                                                                \
        T const farside_result = *FARSIDE_CAST(volatile farside_element *, farside_target);        \
        FARSIDE_FINISH_GET();                                                                      \
        return farside_result;                                                                     \
    }

/* As farside_reach, for a transfer that the compiler can turn into a few moves. */
FARSIDE_HELPER int farside_reach_small(shmem_ctx_t farside_ctx, const void *farside_remote,
                                       const void *farside_local, size_t farside_count,
                                       size_t farside_width, int farside_pe,
                                       void **farside_target) {
    if (!__builtin_constant_p(farside_count) || farside_count - 1 >= 64 / farside_width ||
        FARSIDE_UNLIKELY(!farside_local) ||
        !farside_reach(farside_ctx, farside_remote,
                       farside_count == 1 ? 1 : farside_count * farside_width, farside_pe,
                       farside_target))
        return 0;
    /* Hides that the target is the last call's, so that a loop that polls reads it every time. */
    __asm__ __volatile__("" : "+r"(*farside_target));
    return 1;
}

#define FARSIDE_TRY_PUT(ctx, dest, source, count, width, pe)                                       \
    void *farside_target;                                                                          \
    if (farside_reach_small(ctx, dest, source, count, width, pe, &farside_target)) {               \
        __builtin_memcpy(farside_target, source, (count) * (width));                               \
        return;                                                                                    \
    }

#define FARSIDE_TRY_GET(ctx, dest, source, count, width, pe)                                       \
    void *farside_target;                                                                          \
    if (farside_reach_small(ctx, source, dest, count, width, pe, &farside_target)) {               \
        __builtin_memcpy(dest, farside_target, (count) * (width));                                 \
        FARSIDE_FINISH_GET();                                                                      \
        return;                                                                                    \
    }

/* Atomics. A FARSIDE_APPLY_ macro declares `old` and leaves the word's former value in it. */

/* On x86 a locked instruction's cache miss waits for the one before it. A prefetch's doesn't. */
#ifdef __x86_64__
#define FARSIDE_WARM(word) (__builtin_prefetch(word, 1), word)
#else
#define FARSIDE_WARM(word) word
#endif

#define FARSIDE_APPLY_FETCH(T, old, word, value, expected)                                         \
    T old;                                                                                         \
    __atomic_load(word, &old, __ATOMIC_ACQUIRE)
#define FARSIDE_APPLY_SWAP(T, old, word, value, expected)                                          \
    T old;                                                                                         \
    __atomic_exchange(FARSIDE_WARM(word), &value, &old, __ATOMIC_SEQ_CST)
#define FARSIDE_APPLY_COMPARE_SWAP(T, old, word, value, expected)                                  \
    T old = expected;                                                                              \
    __atomic_compare_exchange_n(FARSIDE_WARM(word), &old, value, 0, __ATOMIC_SEQ_CST,              \
                                __ATOMIC_SEQ_CST)
#define FARSIDE_APPLY_ADD(T, old, word, value, expected)                                           \
    T old = __atomic_fetch_add(FARSIDE_WARM(word), value, __ATOMIC_SEQ_CST)
#define FARSIDE_APPLY_AND(T, old, word, value, expected)                                           \
    T old = __atomic_fetch_and(FARSIDE_WARM(word), value, __ATOMIC_SEQ_CST)
#define FARSIDE_APPLY_OR(T, old, word, value, expected)                                            \
    T old = __atomic_fetch_or(FARSIDE_WARM(word), value, __ATOMIC_SEQ_CST)
#define FARSIDE_APPLY_XOR(T, old, word, value, expected)                                           \
    T old = __atomic_fetch_xor(FARSIDE_WARM(word), value, __ATOMIC_SEQ_CST)
/* Only for FARSIDE_TRY_UPDATING, which ignores `old`. */
#define FARSIDE_APPLY_SET(T, old, word, value, expected)                                           \
    T old = value;                                                                                 \
    __atomic_store(word, &old, __ATOMIC_RELEASE)

#define FARSIDE_TRY_FETCHING(apply, T, ctx, dest, value, expected, pe)                             \
    void *farside_target;                                                                          \
    if (farside_reach_aligned(ctx, dest, sizeof(T), pe, &farside_target)) {                        \
        apply(T, farside_old, FARSIDE_CAST(T *, farside_target), value, expected);                 \
        return farside_old;                                                                        \
    }

#define FARSIDE_TRY_FETCHING_NBI(apply, T, ctx, dest, value, expected, pe, fetched)                \
    void *farside_target;                                                                          \
    if (FARSIDE_LIKELY(fetched) &&                                                                 \
        farside_reach_aligned(ctx, dest, sizeof(T), pe, &farside_target)) {                        \
        apply(T, farside_old, FARSIDE_CAST(T *, farside_target), value, expected);                 \
        __builtin_memcpy(fetched, &farside_old, sizeof(T));                                        \
        return;                                                                                    \
    }

#define FARSIDE_TRY_UPDATING(apply, T, ctx, dest, value, expected, pe)                             \
    void *farside_target;                                                                          \
    if (farside_reach_aligned(ctx, dest, sizeof(T), pe, &farside_target)) {                        \
        apply(T, farside_old, FARSIDE_CAST(T *, farside_target), value, expected);                 \
        (void)farside_old;                                                                         \
        return;                                                                                    \
    }

/* Waits and tests, when they are satisfied. The runtime must see every poll that is not. */

FARSIDE_HELPER int farside_may_poll(const void *farside_variable, size_t farside_bytes) {
    const struct farside_fast_path *const farside_path = &farside_fast_path;
    uintptr_t farside_offset;
    return FARSIDE_LIKELY(farside_path->farside_pes &&
                          FARSIDE_NUMBER(farside_variable) % farside_bytes == 0) &&
           (farside_within(farside_path, 1, farside_variable, 1, &farside_offset) ||
            farside_within(farside_path, 0, farside_variable, 1, &farside_offset) ||
            farside_within(farside_path, 2, farside_variable, 1, &farside_offset));
}

FARSIDE_HELPER int farside_holds(int farside_comparison, int farside_less, int farside_equal) {
    switch (farside_comparison) {
    case SHMEM_CMP_EQ:
        return farside_equal;
    case SHMEM_CMP_NE:
        return !farside_equal;
    case SHMEM_CMP_GT:
        return !farside_less && !farside_equal;
    case SHMEM_CMP_GE:
        return !farside_less;
    case SHMEM_CMP_LT:
        return farside_less;
    case SHMEM_CMP_LE:
        return farside_less || farside_equal;
    default:
        return 0;
    }
}

#define FARSIDE_IF_SATISFIED(T, variable, comparison, value, statement)                            \
    if (farside_may_poll(variable, sizeof(T))) {                                                   \
        const T farside_seen = __atomic_load_n(variable, __ATOMIC_ACQUIRE);                        \
        if (farside_holds(comparison, farside_seen < value, farside_seen == value))                \
            statement;                                                                             \
    }
#define FARSIDE_TRY_WAIT(T, variable, comparison, value)                                           \
    FARSIDE_IF_SATISFIED(T, variable, comparison, value, return)
#define FARSIDE_TRY_TEST(T, variable, comparison, value)                                           \
    FARSIDE_IF_SATISFIED(T, variable, comparison, value, return 1)

/* Ordering. */

FARSIDE_HELPER int farside_only_stores(shmem_ctx_t farside_ctx) {
    return FARSIDE_LIKELY(farside_numbers_like_world(farside_ctx)) &&
           FARSIDE_LIKELY(farside_fast_path.farside_pes && farside_fast_path.farside_all_direct);
}

FARSIDE_HELPER void farside_full_fence(void) {
#if defined __x86_64__ && defined __clang__
    /* What gcc emits. Clang's mfence takes longer. */
    __asm__ __volatile__("lock or{q $0, (%%rsp)| qword ptr [rsp], 0}" : : : "memory", "cc");
#else
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

#define FARSIDE_TRY_FENCE(ctx)                                                                     \
    if (farside_only_stores(ctx)) {                                                                \
        __atomic_thread_fence(__ATOMIC_RELEASE);                                                   \
        return;                                                                                    \
    }

#define FARSIDE_TRY_QUIET(ctx)                                                                     \
    if (farside_only_stores(ctx)) {                                                                \
        farside_full_fence();                                                                      \
        return;                                                                                    \
    }

#endif
