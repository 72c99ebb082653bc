/* The hooks that replace atomic operations. Each is performed as sequentially consistent, and told
 * to the checker as the release or acquire that the program asked for. None is a plain access. */
#include "hooks.h"

/* What makes a relaxed operation count, if a fence stands on the right side of it. */
enum { REMEMBERED = 64 };
static __thread struct {
    bool has_released;
    unsigned count;
    uintptr_t read[REMEMBERED];
} fences;

/* gcc passes flags in the upper bits. */
static int plain_order(int order) { return order & 0xff; }

static bool releases(int order) { return plain_order(order) >= __ATOMIC_RELEASE; }

static bool acquires(int order) {
    return plain_order(order) != __ATOMIC_RELAXED && plain_order(order) != __ATOMIC_RELEASE;
}

static void will_write(const volatile void *object, int order) {
    const struct farside_checker *const to = checker();
    if (to && (releases(order) || fences.has_released)) to->released((uintptr_t)object);
}

static void has_read(const volatile void *object, int order) {
    const struct farside_checker *const to = checker();
    if (!to) return;
    if (acquires(order)) {
        to->acquired((uintptr_t)object);
        return;
    }
    for (unsigned i = 0; i < fences.count && i < REMEMBERED; i++)
        if (fences.read[i] == (uintptr_t)object) return;
    fences.read[fences.count++ % REMEMBERED] = (uintptr_t)object;
}

void __tsan_atomic_thread_fence(int order) {
    const struct farside_checker *const to = checker();
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    fences.has_released |= releases(order);
    if (!to || !acquires(order)) return;
    for (unsigned i = 0; i < fences.count && i < REMEMBERED; i++) to->acquired(fences.read[i]);
    fences.count = 0;
}

/* The call itself stops the compiler. */
void __tsan_atomic_signal_fence(int order) { (void)order; }

typedef uint8_t word8;
typedef uint16_t word16;
typedef uint32_t word32;
typedef uint64_t word64;
typedef unsigned __int128 word128;

/* Unlike the newer built-in functions, this one needs no libatomic for 16 bytes. */
#ifdef __x86_64__
#pragma GCC target("cx16")
#endif
#define SWAP_IF __sync_val_compare_and_swap
#define LOAD_NARROW(word) __atomic_load_n(word, __ATOMIC_SEQ_CST)
#define LOAD_WIDE(word) SWAP_IF(word, 0, 0)

#define UPDATE(bits, load, name, result)                                                           \
    word##bits __tsan_atomic##bits##_##name(volatile void *at, word##bits value, int order) {      \
        volatile word##bits *const word = at;                                                      \
        will_write(word, order);                                                                   \
        word##bits old = load(word), seen;                                                         \
        while ((seen = SWAP_IF(word, old, (word##bits)(result))) != old) old = seen;               \
        has_read(word, order);                                                                     \
        return old;                                                                                \
    }

#define EXCHANGE_IF(bits, name)                                                                    \
    bool __tsan_atomic##bits##_##name(volatile void *at, void *expected, word##bits value,         \
                                      int order, int failure) {                                    \
        word##bits *const wanted = expected;                                                       \
        const word##bits old =                                                                     \
            __tsan_atomic##bits##_compare_exchange_val(at, *wanted, value, order, failure);        \
        if (old == *wanted) return true;                                                           \
        *wanted = old;                                                                             \
        return false;                                                                              \
    }

#define ATOMICS(bits, load)                                                                        \
    word##bits __tsan_atomic##bits##_load(const volatile void *at, int order) {                    \
        const word##bits value = load((volatile word##bits *)at);                                  \
        has_read(at, order);                                                                       \
        return value;                                                                              \
    }                                                                                              \
    void __tsan_atomic##bits##_store(volatile void *at, word##bits value, int order) {             \
        volatile word##bits *const word = at;                                                      \
        will_write(word, order);                                                                   \
        word##bits old = load(word), seen;                                                         \
        while ((seen = SWAP_IF(word, old, value)) != old) old = seen;                              \
    }                                                                                              \
    /* Looking first keeps an attempt that is bound to fail from counting as a release. */        \
    word##bits __tsan_atomic##bits##_compare_exchange_val(                                         \
        volatile void *at, word##bits expected, word##bits value, int order, int failure) {        \
        volatile word##bits *const word = at;                                                      \
        word##bits old = load(word);                                                               \
        if (old == expected) {                                                                     \
            will_write(word, order);                                                               \
            old = SWAP_IF(word, expected, value);                                                  \
        }                                                                                          \
        has_read(word, old == expected ? order : failure);                                         \
        return old;                                                                                \
    }                                                                                              \
    EXCHANGE_IF(bits, compare_exchange_strong)                                                     \
    EXCHANGE_IF(bits, compare_exchange_weak)                                                       \
    UPDATE(bits, load, exchange, value)                                                            \
    UPDATE(bits, load, fetch_add, old + value)                                                     \
    UPDATE(bits, load, fetch_sub, old - value)                                                     \
    UPDATE(bits, load, fetch_and, old & value)                                                     \
    UPDATE(bits, load, fetch_or, old | value)                                                      \
    UPDATE(bits, load, fetch_xor, old ^ value)                                                     \
    UPDATE(bits, load, fetch_nand, ~(old & value))

ATOMICS(8, LOAD_NARROW)
ATOMICS(16, LOAD_NARROW)
ATOMICS(32, LOAD_NARROW)
ATOMICS(64, LOAD_NARROW)
ATOMICS(128, LOAD_WIDE)

/* With these, code that sees the sanitizer's macro describes synchronisation of its own. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

void __tsan_release(void *object) { will_write(object, __ATOMIC_RELEASE); }
void __tsan_acquire(void *object) { has_read(object, __ATOMIC_ACQUIRE); }

int __tsan_mutex_pre_unlock(void *mutex, unsigned flags) {
    __tsan_release(mutex);
    return 0;
}

void __tsan_mutex_post_lock(void *mutex, unsigned flags, int recursion) {
    enum { TRY_LOCK_FAILED = 1 << 5 };
    if (!(flags & TRY_LOCK_FAILED)) __tsan_acquire(mutex);
}

#define ORDERS_NOTHING(name)                                                                       \
    void __tsan_mutex_##name(void *mutex, unsigned flags) {}
ORDERS_NOTHING(create)
ORDERS_NOTHING(destroy)
ORDERS_NOTHING(pre_lock)
ORDERS_NOTHING(post_unlock)
ORDERS_NOTHING(pre_signal)
ORDERS_NOTHING(post_signal)
ORDERS_NOTHING(pre_divert)
ORDERS_NOTHING(post_divert)
