/* What every conformance program shares. Each runs on any number of PEs up to MAX_PES, and assumes
 * nothing about which of them share memory. Include this header first. */
#ifndef CHECK_H
#define CHECK_H

#define _GNU_SOURCE
#include <limits.h>
#include <shmem.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_PES = 32 };

static int me, npes, left, right;
static _Thread_local char activity[256];

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define EACH(item, array) \
    for (__typeof__(&(array)[0]) item = (array); item < (array) + LENGTH(array); item++)
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

/* Names the case in hand, for the message of a check that fails inside a loop. */
#define DOING(...) snprintf(activity, sizeof activity, __VA_ARGS__)
#define RUN(test) (DOING(#test), test(), shmem_barrier_all())

__attribute__((cold)) static inline _Noreturn void fail(const char *file, int line,
                                                        const char *condition)
{
    fprintf(stderr, "%s:%d: PE %d of %d: failed: %s [%s]\n", file, line, me, npes, condition,
            activity);
    int initialized;
    shmem_query_initialized(&initialized);
    if (initialized)
        shmem_global_exit(1);
    exit(1);
}

static inline void find_neighbours(void)
{
    me = shmem_my_pe();
    npes = shmem_n_pes();
    CHECK(0 <= me && me < npes && npes <= MAX_PES);
    left = (me + npes - 1) % npes;
    right = (me + 1) % npes;
}

static inline void start(void)
{
    shmem_init();
    find_neighbours();
}

/* The test runner counts these lines, so that a job that ends early cannot pass. */
static inline int passed(void)
{
    printf("PE %d passed\n", me);
    return 0;
}

static inline int finish(void)
{
    shmem_finalize();
    return passed();
}

/* Makes this PE late, so that a routine that should wait for it and does not is caught. */
static inline void dawdle(long microseconds)
{
    struct timespec time = {microseconds / 1000000, microseconds % 1000000 * 1000};
    nanosleep(&time, NULL);
}

/* Pseudo-random bits on which all PEs agree. */
static inline uint64_t hash(uint64_t a, uint64_t b)
{
    uint64_t bits = (a + 1) * 0x9e3779b97f4a7c15u + (b + 1) * 0xd1b54a32d192ed03u;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93u;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93u;
    return bits ^ bits >> 32;
}

static inline bool all_bytes_are(const void *memory, size_t bytes, unsigned char value)
{
    const unsigned char *first = memory;
    return bytes == 0 || (*first == value && memcmp(first, first + 1, bytes - 1) == 0);
}

static inline void *must(void *allocation)
{
    CHECK(allocation != NULL);
    return allocation;
}

/* Returns the new team, which is invalid on the PEs outside it. */
static inline shmem_team_t split(shmem_team_t parent, int first, int stride, int size)
{
    shmem_team_config_t config = {.num_contexts = 4};
    shmem_team_t team;
    CHECK(shmem_team_split_strided(parent, first, stride, size, &config, SHMEM_TEAM_NUM_CONTEXTS,
                                   &team) == 0);
    return team;
}

static inline shmem_team_t reversed_world(void)
{
    return split(SHMEM_TEAM_WORLD, npes - 1, -1, npes);
}

/* The even PEs for an even PE, and the odd ones for an odd one. */
static inline shmem_team_t same_parity(void)
{
    shmem_team_t evens = split(SHMEM_TEAM_WORLD, 0, 2, (npes + 1) / 2);
    shmem_team_t odds = npes > 1 ? split(SHMEM_TEAM_WORLD, 1, 2, npes / 2) : SHMEM_TEAM_INVALID;
    return me % 2 ? odds : evens;
}

#endif
