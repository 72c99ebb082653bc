/* What the library does as it is loaded. */
#define FARSIDE_NO_INLINE
#include <pshmem.h>

#include "entry.h"

struct farside_fast_path farside_fast_path;
struct farside_fast_path_heaps farside_fast_path_heaps;

/* Null except between a crash and its repair. */
__attribute__((visibility("hidden"))) void (*volatile farside_leave_body)(void);

typedef void routine(void);

/* Volatile, because a compiler assumes that two names are two functions. */
static const volatile struct {
    routine *public, *own;
} inlined[] = {
#define INLINED(name) {(routine *)name, (routine *)p##name},
#include "inlined.inc"
};

static bool intercepted(void) {
    for (size_t i = 0; i < sizeof inlined / sizeof *inlined; i++)
        if (inlined[i].public != inlined[i].own)
            return true;
    return false;
}

__attribute__((constructor(101))) static void load(void) {
    farside_load(&farside_fast_path, &farside_fast_path_heaps, intercepted);
}
