/* The hooks before loads and stores. */
#include "hooks.h"

/* For each slot, where the run of adjacent accesses of one call site ends, plus that site shifted
 * by SITE_SHIFT. So one comparison checks both. Threads share an empty table until they need one. */
static uintptr_t no_ends[SLOTS];
static __thread uintptr_t *ends __attribute__((tls_model("initial-exec"))) = no_ends;

/* Every instrumented file calls this from a constructor. */
void __tsan_init(void) { farside_fast_path.farside_instrumented = 1; }

__attribute__((noinline)) void farside_report(uintptr_t address, size_t bytes, unsigned kind,
                                              uintptr_t site) {
    const struct farside_checker *const to = checker();
    if (!to || !bytes) return;
#pragma GCC unroll 8
    for (int i = 0; i < WATCHED_RANGES; i++) {
        const uintptr_t start = __atomic_load_n(&to->watched[i].start, __ATOMIC_RELAXED);
        const uintptr_t size = __atomic_load_n(&to->watched[i].size, __ATOMIC_RELAXED);
        if (address + (bytes - 1) - start < size + (bytes - 1)) {
            to->accessed(address, bytes, kind, site, &ends);
            return;
        }
    }
}

/* An access that repeats the site's last one, or follows on from it, only moves the run's end. */
static inline __attribute__((always_inline)) void touch(const void *at, size_t bytes,
                                                        unsigned kind, uintptr_t site) {
    uintptr_t *const end = (uintptr_t *)((char *)ends + (site & (SLOTS - 1) * 4) * 2);
    const uintptr_t key = (uintptr_t)at + (site << SITE_SHIFT);
    if (__builtin_expect(__atomic_load_n(end, __ATOMIC_RELAXED) - key <= bytes, 1))
        __atomic_store_n(end, key + bytes, __ATOMIC_RELAXED);
    else
        farside_report((uintptr_t)at, bytes, kind | EXTENSIBLE, site);
}

/* The usual path then lies in one cache line. */
#define HOOK(name, bytes, kind)                                                                    \
    __attribute__((aligned(64))) void __tsan_##name(void *at) { touch(at, bytes, kind, SITE); }
#define ALIAS(name, other) void __tsan_##name(void *) __attribute__((alias("__tsan_" #other)));
#define HOOKS(bytes)                                                                               \
    HOOK(read##bytes, bytes, LOAD)                                                                 \
    HOOK(write##bytes, bytes, STORE)                                                               \
    ALIAS(unaligned_read##bytes, read##bytes)                                                      \
    ALIAS(unaligned_write##bytes, write##bytes)                                                    \
    ALIAS(volatile_read##bytes, read##bytes)                                                       \
    ALIAS(volatile_write##bytes, write##bytes)                                                     \
    ALIAS(unaligned_volatile_read##bytes, read##bytes)                                             \
    ALIAS(unaligned_volatile_write##bytes, write##bytes)                                           \
    ALIAS(read_write##bytes, write##bytes)                                                         \
    ALIAS(unaligned_read_write##bytes, write##bytes)

HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

void __tsan_read_range(void *at, size_t bytes) { farside_report((uintptr_t)at, bytes, LOAD, SITE); }

void __tsan_write_range(void *at, size_t bytes) {
    farside_report((uintptr_t)at, bytes, STORE, SITE);
}

ALIAS(vptr_read, read8)

/* A destructor starts by storing the pointer that is there already, which races with nothing. */
void __tsan_vptr_update(void *at, void *value) {
    if (*(void **)at != value) farside_report((uintptr_t)at, sizeof value, STORE, SITE);
}

/* Older compilers have no flag that drops these. */
void __tsan_func_entry(void *caller) { (void)caller; }
void __tsan_func_exit(void) {}

/* Clang brackets some helpers with these, in which it then reports no access. */
void __tsan_ignore_thread_begin(void) {}
void __tsan_ignore_thread_end(void) {}
