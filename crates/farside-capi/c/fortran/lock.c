/* Fortran's locks are default integers, half the size of the runtime's. This is a queue lock
 * (Mellor-Crummey and Scott) in 32 bits, in which a PE waits only on its own copy. */
#include "fortran.h"

/* Each PE's copy has two flags and its successor in the queue. The home's copy also has the
 * queue's tail. A PE appears as its number plus 1, so that 0 is nobody. */
enum { HOME = 0, MAX_PES = 0x7fff, NEXT_SHIFT = 2, TAIL_SHIFT = 17 };
enum { GRANTED = 1, CLAIMED = 2, NEXT = MAX_PES << NEXT_SHIFT, OWN = GRANTED | CLAIMED | NEXT };

struct lock {
    const char *routine;
    uint32_t *word;
    uint32_t me;
};

static struct lock open_lock(const char *routine, uint32_t *word) {
    if (farside_n_pes(routine) > MAX_PES)
        farside_reject(routine, "the locks of shmem.fh serve at most 32767 PEs");
    if (!farside_addr_accessible(routine, word, HOME))
        farside_reject(routine, "lock is not symmetric: give it SAVE or put it in COMMON");
    return (struct lock){routine, word, (uint32_t)farside_my_pe(routine)};
}

static uint32_t apply(struct lock lock, enum farside_atomic op, uint32_t value, uint32_t pe) {
    return (uint32_t)farside_atomic_fetch(lock.routine, HANDLE(SHMEM_CTX_DEFAULT), op, lock.word,
                                          sizeof *lock.word, value, 0, (int)pe);
}

/* Makes `tail` the tail if it is `expected`, and returns what it was. */
static uint32_t exchange_tail(struct lock lock, uint32_t expected, uint32_t tail) {
    for (uint32_t guess = expected << TAIL_SHIFT;;) {
        const uint32_t found = (uint32_t)farside_atomic_fetch(
            lock.routine, HANDLE(SHMEM_CTX_DEFAULT), FARSIDE_COMPARE_SWAP, lock.word,
            sizeof *lock.word, tail << TAIL_SHIFT | (guess & OWN), guess, HOME);
        if (found == guess || found >> TAIL_SHIFT != expected)
            return found >> TAIL_SHIFT;
        guess = found;
    }
}

/* Waits for any of `bits` in this PE's copy, and returns the copy. That holds CLAIMED, so 0 means
 * that a crash has interrupted the wait. */
static uint32_t await(struct lock lock, uint32_t bits) {
    uint32_t seen = apply(lock, FARSIDE_FETCH, 0, lock.me);
    while (seen && !(seen & bits))
        seen = (uint32_t)farside_wait(lock.routine, lock.word, sizeof seen, false, SHMEM_CMP_NE,
                                      seen);
    return seen;
}

void farside_fortran_set_lock(const char *routine, uint32_t *word) {
    const struct lock lock = open_lock(routine, word);
    if (apply(lock, FARSIDE_OR, CLAIMED, lock.me) & CLAIMED)
        farside_reject(routine, "this PE already holds the lock, or it did not start as 0");
    uint32_t last = 0;
    for (uint32_t found; (found = exchange_tail(lock, last, lock.me + 1)) != last;)
        last = found;
    if (last) {
        apply(lock, FARSIDE_OR, (lock.me + 1) << NEXT_SHIFT, last - 1);
        await(lock, GRANTED);
    }
}

int farside_fortran_test_lock(const char *routine, uint32_t *word) {
    const struct lock lock = open_lock(routine, word);
    if (exchange_tail(lock, 0, lock.me + 1)) {
        /* The caller will try again, and the holder may need this CPU. */
        farside_step_aside(routine);
        return 1;
    }
    apply(lock, FARSIDE_OR, CLAIMED, lock.me);
    return 0;
}

void farside_fortran_clear_lock(const char *routine, uint32_t *word) {
    const struct lock lock = open_lock(routine, word);
    uint32_t own = apply(lock, FARSIDE_FETCH, 0, lock.me);
    if (!(own & CLAIMED))
        farside_reject(routine, "this PE does not hold the lock");
    farside_quiet(routine, HANDLE(SHMEM_CTX_DEFAULT));
    if (!(own & NEXT) && exchange_tail(lock, lock.me + 1, 0) != lock.me + 1)
        own = await(lock, NEXT);
    apply(lock, FARSIDE_AND, ~(uint32_t)OWN, lock.me);
    if (own & NEXT)
        apply(lock, FARSIDE_OR, GRANTED, ((own & NEXT) >> NEXT_SHIFT) - 1);
}
