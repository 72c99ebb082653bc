/* Stand-ins for the routines of POSIX, C11 and C++ threads. */
#define _GNU_SOURCE
#include "stand_ins.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <threads.h>

const struct farside_thread_events *farside_thread_events;

#define RELEASES(name, parameters, arguments)                                                      \
    STAND_IN(int, name, parameters) {                                                              \
        RELEASED(object);                                                                          \
        return real_##name arguments;                                                              \
    }

/* A robust mutex is also taken when its owner has died. C11's thrd_success is 0 too. */
#define ACQUIRES(name, parameters, arguments)                                                      \
    STAND_IN(int, name, parameters) {                                                              \
        const int status = real_##name arguments;                                                  \
        if (status == 0 || status == EOWNERDEAD) ACQUIRED(object);                                 \
        return status;                                                                             \
    }

typedef const struct timespec *deadline;

/* Starting and joining. */

struct start {
    struct farside_birth *birth;
    void *(*posix)(void *);
    int (*c11)(void *);
    void *argument;
};

static pthread_key_t last_words;

/* Destructors of the program's keys may still communicate, so this waits for their last round. */
static void end_thread(void *round) {
    if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS)
        pthread_setspecific(last_words, (void *)((uintptr_t)round + 1));
    else
        farside_thread_events->ended((uintptr_t)pthread_self());
}

static struct start begin_thread(struct start *record) {
    const struct start start = *record;
    free(record);
    farside_thread_events->began(start.birth);
    pthread_setspecific(last_words, (void *)1);
    return start;
}

static void *run_posix(void *record) {
    const struct start start = begin_thread(record);
    return start.posix(start.argument);
}

static int run_c11(void *record) {
    const struct start start = begin_thread(record);
    return start.c11(start.argument);
}

/* Null for a thread that is to start as it would have. */
static struct start *prepare(struct start start, bool is_followed) {
    struct start *const record = malloc(sizeof *record);
    const uintptr_t routine = start.posix ? (uintptr_t)start.posix : (uintptr_t)start.c11;
    if (record && (start.birth = farside_thread_events->expected(routine, is_followed))) {
        *record = start;
        return record;
    }
    free(record);
    return NULL;
}

static int settle(struct start *record, int status) {
    if (status != 0) {
        farside_thread_events->abandoned(record->birth);
        free(record);
    }
    return status;
}

static __typeof__(pthread_create) *real_pthread_create;
static __typeof__(thrd_create) *real_thrd_create;

#define CREATORS(prefix, is_followed)                                                              \
    static int prefix##_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,        \
                                       void *(*routine)(void *), void *argument) {                 \
        struct start *const record = prepare((struct start){NULL, routine, NULL, argument},        \
                                             is_followed);                                         \
        return record ? settle(record, real_pthread_create(thread, attributes, run_posix, record)) \
                      : real_pthread_create(thread, attributes, routine, argument);                \
    }                                                                                              \
    static int prefix##_thrd_create(thrd_t *thread, thrd_start_t routine, void *argument) {        \
        struct start *const record = prepare((struct start){NULL, NULL, routine, argument},        \
                                             is_followed);                                         \
        return record ? settle(record, real_thrd_create(thread, run_c11, record))                  \
                      : real_thrd_create(thread, routine, argument);                               \
    }
CREATORS(our, true)
CREATORS(opaque, false)

ACQUIRES(pthread_join, (pthread_t object, void **result), (object, result))
ACQUIRES(pthread_tryjoin_np, (pthread_t object, void **result), (object, result))
ACQUIRES(pthread_timedjoin_np, (pthread_t object, void **result, deadline by), (object, result, by))
ACQUIRES(pthread_clockjoin_np, (pthread_t object, void **result, clockid_t clock, deadline by),
         (object, result, clock, by))
ACQUIRES(thrd_join, (thrd_t object, int *result), (object, result))

/* Mutexes, spin locks and semaphores. */

#define AT_ONCE(KIND, name) KIND(name, (void *object), (object))
#define TIMED(KIND, name) KIND(name, (void *object, deadline by), (object, by))
#define CLOCKED(KIND, name)                                                                        \
    KIND(name, (void *object, clockid_t clock, deadline by), (object, clock, by))

/* A writer releases the lock's address and a reader the next, since readers order no readers. */
#define EXCLUDES(name, parameters, arguments)                                                      \
    STAND_IN(int, name, parameters) {                                                              \
        const int status = real_##name arguments;                                                  \
        if (status == 0) ACQUIRED(object), ACQUIRED((char *)object + 1);                           \
        return status;                                                                             \
    }

#define SIMPLE_ROUTINES(AT_ONCE, TIMED, CLOCKED)                                                   \
    AT_ONCE(ACQUIRES, pthread_mutex_lock)                                                          \
    AT_ONCE(ACQUIRES, pthread_mutex_trylock)                                                       \
    TIMED(ACQUIRES, pthread_mutex_timedlock)                                                       \
    CLOCKED(ACQUIRES, pthread_mutex_clocklock)                                                     \
    AT_ONCE(RELEASES, pthread_mutex_unlock)                                                        \
    AT_ONCE(ACQUIRES, mtx_lock)                                                                    \
    AT_ONCE(ACQUIRES, mtx_trylock)                                                                 \
    TIMED(ACQUIRES, mtx_timedlock)                                                                 \
    AT_ONCE(RELEASES, mtx_unlock)                                                                  \
    AT_ONCE(ACQUIRES, pthread_spin_lock)                                                           \
    AT_ONCE(ACQUIRES, pthread_spin_trylock)                                                        \
    AT_ONCE(RELEASES, pthread_spin_unlock)                                                         \
    AT_ONCE(ACQUIRES, sem_wait)                                                                    \
    AT_ONCE(ACQUIRES, sem_trywait)                                                                 \
    TIMED(ACQUIRES, sem_timedwait)                                                                 \
    CLOCKED(ACQUIRES, sem_clockwait)                                                               \
    AT_ONCE(RELEASES, sem_post)                                                                    \
    AT_ONCE(ACQUIRES, pthread_rwlock_rdlock)                                                       \
    AT_ONCE(ACQUIRES, pthread_rwlock_tryrdlock)                                                    \
    TIMED(ACQUIRES, pthread_rwlock_timedrdlock)                                                    \
    CLOCKED(ACQUIRES, pthread_rwlock_clockrdlock)                                                  \
    AT_ONCE(EXCLUDES, pthread_rwlock_wrlock)                                                       \
    AT_ONCE(EXCLUDES, pthread_rwlock_trywrlock)                                                    \
    TIMED(EXCLUDES, pthread_rwlock_timedwrlock)                                                    \
    CLOCKED(EXCLUDES, pthread_rwlock_clockwrlock)                                                  \
    AT_ONCE(RELEASES, pthread_cond_signal)                                                         \
    AT_ONCE(RELEASES, pthread_cond_broadcast)                                                      \
    AT_ONCE(RELEASES, cnd_signal)                                                                  \
    AT_ONCE(RELEASES, cnd_broadcast)
SIMPLE_ROUTINES(AT_ONCE, TIMED, CLOCKED)

STAND_IN(int, pthread_rwlock_unlock, (pthread_rwlock_t *lock)) {
    const bool is_writer = __atomic_load_n(&lock->__data.__cur_writer, __ATOMIC_RELAXED) != 0;
    RELEASED((char *)lock + !is_writer);
    return real_pthread_rwlock_unlock(lock);
}

/* Condition variables. A wait gets its mutex back even if it is cancelled. */

static void regain(void *mutex) { ACQUIRED(mutex); }

#define WAITS(name, parameters, arguments)                                                         \
    STAND_IN(int, name, parameters) {                                                              \
        volatile int status;                                                                       \
        RELEASED(mutex);                                                                           \
        pthread_cleanup_push(regain, mutex);                                                       \
        status = real_##name arguments;                                                            \
        pthread_cleanup_pop(true);                                                                 \
        if (status == 0) ACQUIRED(object);                                                         \
        return status;                                                                             \
    }
WAITS(pthread_cond_wait, (void *object, void *mutex), (object, mutex))
WAITS(pthread_cond_timedwait, (void *object, void *mutex, deadline by), (object, mutex, by))
WAITS(pthread_cond_clockwait, (void *object, void *mutex, clockid_t clock, deadline by),
      (object, mutex, clock, by))
WAITS(cnd_wait, (void *object, void *mutex), (object, mutex))
WAITS(cnd_timedwait, (void *object, void *mutex, deadline by), (object, mutex, by))

STAND_IN(int, pthread_barrier_wait, (pthread_barrier_t *barrier)) {
    /* No call tells the number of threads. A wrong one would only hide races. */
    unsigned glibc[3];
    __builtin_memcpy(glibc, barrier, sizeof glibc);
    const uint64_t round = farside_thread_events->arriving((uintptr_t)barrier, glibc[2]);
    const int status = real_pthread_barrier_wait(barrier);
    farside_thread_events->leaving((uintptr_t)barrier, round);
    return status;
}

/* Doing something once. */

static __thread struct once {
    void *flag;
    void (*routine)(void);
} next_once;

static void run_once(void) {
    const struct once once = next_once;
    /* An earlier attempt may have thrown. */
    ACQUIRED(once.flag);
    once.routine();
    RELEASED(once.flag);
}

STAND_IN(int, pthread_once, (void *flag, void (*routine)(void))) {
    next_once = (struct once){flag, routine};
    const int status = real_pthread_once(flag, run_once);
    ACQUIRED(flag);
    return status;
}

STAND_IN(void, call_once, (void *flag, void (*routine)(void))) {
    next_once = (struct once){flag, routine};
    real_call_once(flag, run_once);
    ACQUIRED(flag);
}

/* C++ guards the initialisation of a local static variable with these. */
STAND_IN(int, __cxa_guard_acquire, (void *guard)) {
    const int must_initialize = real___cxa_guard_acquire(guard);
    ACQUIRED(guard);
    return must_initialize;
}

STAND_IN(void, __cxa_guard_release, (void *guard)) {
    RELEASED(guard);
    real___cxa_guard_release(guard);
}

/* Filled only on demand, so that no program pays for relocating a table. */
static void list(const struct farside_thread_events *given, farside_add_stand_in *add,
                 void *context) {
    if (pthread_key_create(&last_words, end_thread) != 0) return;
    farside_thread_events = given;
    farside_list_openmp(add, context);
#define ADD_SIMPLE(KIND, name) ADD(name)
    ADD_PAIR(pthread_create, opaque_pthread_create)
    ADD_PAIR(thrd_create, opaque_thrd_create)
    SIMPLE_ROUTINES(ADD_SIMPLE, ADD_SIMPLE, ADD_SIMPLE)
    ADD(pthread_join)
    ADD(pthread_tryjoin_np)
    ADD(pthread_timedjoin_np)
    ADD(pthread_clockjoin_np)
    ADD(thrd_join)
    ADD(pthread_rwlock_unlock)
    ADD(pthread_cond_wait)
    ADD(pthread_cond_timedwait)
    ADD(pthread_cond_clockwait)
    ADD(cnd_wait)
    ADD(cnd_timedwait)
    ADD(pthread_barrier_wait)
    ADD(pthread_once)
    ADD(call_once)
    ADD(__cxa_guard_acquire)
    ADD(__cxa_guard_release)
}

__attribute__((constructor(101))) static void offer(void) { farside_offer_stand_ins(list); }
