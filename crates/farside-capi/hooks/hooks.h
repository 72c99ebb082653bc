/* What `oshcc --check` links in place of the thread sanitizer's runtime. Each executable and shared
 * library gets a hidden copy, so that a hook is a direct call. */
#ifndef FARSIDE_HOOKS_H
#define FARSIDE_HOOKS_H

#include <farside/fast_path.h>
#include <stdbool.h>

/* These and the next structure have twins in farside-core/src/check/plain.rs and plain/runs.rs. */
enum { SLOTS = 1024, SITE_SHIFT = 36, WATCHED_RANGES = 5 };
enum kind { LOAD = 0, STORE = 1, EXTENSIBLE = 2 };

struct farside_checker_range {
    uintptr_t start, size;
};

struct farside_checker {
    struct farside_checker_range watched[WATCHED_RANGES];
    /* May point *ends, which is the calling thread's, at a table of its own, and later back. */
    void (*accessed)(uintptr_t address, size_t bytes, unsigned kind, uintptr_t site,
                     uintptr_t **ends);
    void (*released)(uintptr_t object);
    void (*acquired)(uintptr_t object);
};

/* Null except under `oshrun --check`. */
static inline const struct farside_checker *checker(void) {
    return __atomic_load_n(&farside_fast_path.farside_checker, __ATOMIC_ACQUIRE);
}

#define SITE ((uintptr_t)__builtin_return_address(0))

/* Tells the checker of an access, if it is to memory that matters. */
void farside_report(uintptr_t address, size_t bytes, unsigned kind, uintptr_t site);

#endif
