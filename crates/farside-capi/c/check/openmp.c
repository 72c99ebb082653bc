/* Stand-ins for gcc's OpenMP runtime, whose own synchronisation is on futexes and so unseen. */
#include "stand_ins.h"

#include <pthread.h>

/* One execution of a parallel construct. It lies on the stack of the thread that began it. */
struct region {
    void (*body)(void *);
    void *data;
    pthread_t primary;
    bool is_followed;
    /* Only their addresses matter. Barriers take turns, so that a thread that is slow to leave one
     * does not seem ordered after what a quick one did before the next. */
    char fork, join, ordered, barriers[2];
};

static __thread struct place {
    struct region *region;
    unsigned barriers;
} place;

static void run_body(void *shared) {
    struct region *const region = shared;
    const bool switches = region->is_followed && !pthread_equal(region->primary, pthread_self());
    const struct place outer = place;
    place = (struct place){region, 0};
    if (switches) farside_thread_events->switched(), ACQUIRED(&region->fork);
    region->body(region->data);
    if (switches) RELEASED(&region->join), farside_thread_events->switched();
    place = outer;
}

#define UNPACK(...) __VA_ARGS__
#define FORKS(name, parameters, arguments)                                                         \
    STAND_IN(void, name, (void (*body)(void *), void *data, unsigned threads, UNPACK parameters)) { \
        struct region region = {.body = body, .data = data, .primary = pthread_self()};            \
        region.is_followed = farside_thread_events->forking();                                     \
        RELEASED(&region.fork);                                                                    \
        real_##name(run_body, &region, threads, UNPACK arguments);                                 \
        ACQUIRED(&region.join);                                                                    \
    }
#define FORKS_CHUNKS(name)                                                                         \
    FORKS(name, (long from, long to, long step, long chunk, unsigned flags),                       \
          (from, to, step, chunk, flags))
#define FORKS_LOOP(name)                                                                           \
    FORKS(name, (long from, long to, long step, unsigned flags), (from, to, step, flags))
FORKS(GOMP_parallel, (unsigned flags), (flags))
FORKS(GOMP_parallel_sections, (unsigned count, unsigned flags), (count, flags))

#define MEETS(name)                                                                                \
    STAND_IN(void, name, (void)) {                                                                 \
        char *const turn = place.region ? &place.region->barriers[place.barriers++ % 2] : NULL;    \
        if (turn) RELEASED(turn);                                                                  \
        real_##name();                                                                             \
        if (turn) ACQUIRED(turn);                                                                  \
    }

#define GUARDS(enter, leave, parameters, arguments, object)                                        \
    STAND_IN(void, enter, parameters) {                                                            \
        real_##enter arguments;                                                                    \
        ACQUIRED(object);                                                                          \
    }                                                                                              \
    STAND_IN(void, leave, parameters) {                                                            \
        RELEASED(object);                                                                          \
        real_##leave arguments;                                                                    \
    }
static char critical, atomic, orphaned;
GUARDS(GOMP_critical_start, GOMP_critical_end, (void), (), &critical)
GUARDS(GOMP_critical_name_start, GOMP_critical_name_end, (void *name), (name), name)
GUARDS(GOMP_atomic_start, GOMP_atomic_end, (void), (), &atomic)
GUARDS(GOMP_ordered_start, GOMP_ordered_end, (void), (),
       place.region ? &place.region->ordered : &orphaned)

#define LOCKS(kind)                                                                                \
    GUARDS(omp_set_##kind, omp_unset_##kind, (void *lock), (lock), lock)                           \
    STAND_IN(int, omp_test_##kind, (void *lock)) {                                                 \
        const int depth = real_omp_test_##kind(lock);                                              \
        if (depth) ACQUIRED(lock);                                                                 \
        return depth;                                                                              \
    }

/* The names that end in an underscore are Fortran's. */
#define FAMILIES(FORKS_CHUNKS, FORKS_LOOP, MEETS, LOCKS)                                           \
    FORKS_CHUNKS(GOMP_parallel_loop_static)                                                        \
    FORKS_CHUNKS(GOMP_parallel_loop_dynamic)                                                       \
    FORKS_CHUNKS(GOMP_parallel_loop_guided)                                                        \
    FORKS_CHUNKS(GOMP_parallel_loop_nonmonotonic_dynamic)                                          \
    FORKS_CHUNKS(GOMP_parallel_loop_nonmonotonic_guided)                                           \
    FORKS_LOOP(GOMP_parallel_loop_runtime)                                                         \
    FORKS_LOOP(GOMP_parallel_loop_nonmonotonic_runtime)                                            \
    FORKS_LOOP(GOMP_parallel_loop_maybe_nonmonotonic_runtime)                                      \
    MEETS(GOMP_barrier)                                                                            \
    MEETS(GOMP_loop_end)                                                                           \
    MEETS(GOMP_sections_end)                                                                       \
    LOCKS(lock)                                                                                    \
    LOCKS(lock_)                                                                                   \
    LOCKS(nest_lock)                                                                               \
    LOCKS(nest_lock_)
FAMILIES(FORKS_CHUNKS, FORKS_LOOP, MEETS, LOCKS)

void farside_list_openmp(farside_add_stand_in *add, void *context) {
#define ADD_LOCKS(kind) ADD(omp_set_##kind) ADD(omp_unset_##kind) ADD(omp_test_##kind)
    FAMILIES(ADD, ADD, ADD, ADD_LOCKS)
    ADD(GOMP_parallel)
    ADD(GOMP_parallel_sections)
    ADD(GOMP_critical_start)
    ADD(GOMP_critical_end)
    ADD(GOMP_critical_name_start)
    ADD(GOMP_critical_name_end)
    ADD(GOMP_atomic_start)
    ADD(GOMP_atomic_end)
    ADD(GOMP_ordered_start)
    ADD(GOMP_ordered_end)
}
