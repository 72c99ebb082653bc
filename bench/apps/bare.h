/* The floor of an application on one node. Compiled with `-include` of this, it communicates by bare
 * stores, atomic instructions and memcpy, with no check. The library is left to start it, allocate
 * and run the collectives. */
#ifndef BARE_H
#define BARE_H

#include <shmem.h>
#include <stddef.h>
#include <string.h>

/* From an object on the heap to each PE's copy of it. No node has more PEs. */
static ptrdiff_t distances[4096];

static inline void *calloc_and_locate(size_t count, size_t size) {
    char *block = shmem_calloc(count, size);
    for (int pe = 0; block && pe < shmem_n_pes(); pe++) {
        char *theirs = shmem_ptr(block, pe);
        if (!theirs) return NULL;
        distances[pe] = theirs - block;
    }
    return block;
}

static inline void *copy_on(int pe, void *object) { return (char *)object + distances[pe]; }

/* Without the prefetch, each locked instruction's cache miss would wait for the one before. */
static inline void xor_word(unsigned long *word, unsigned long value) {
    __builtin_prefetch(word, 1);
    __atomic_fetch_xor(word, value, __ATOMIC_RELAXED);
}

#define shmem_calloc calloc_and_locate
#define shmem_ulong_atomic_xor(dest, value, pe) xor_word(copy_on(pe, dest), value)
/* Its one use is on a global, for each bucket. */
#define shmem_long_atomic_fetch_add(dest, value, pe)                                               \
    __atomic_fetch_add((long *)shmem_ptr(dest, pe), value, __ATOMIC_RELAXED)
#define shmem_int_atomic_set(dest, value, pe) (*(volatile int *)copy_on(pe, dest) = (value))
#define COPY(dest, source, count, pe) memcpy(copy_on(pe, dest), source, (count) * sizeof *(dest))
#define shmem_int_put_nbi COPY
#define shmem_double_put COPY

#endif
