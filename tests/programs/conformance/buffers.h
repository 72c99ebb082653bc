/* Symmetric buffers in the heap and in globals, data to fill them with, and sizes to sweep. */
#ifndef BUFFERS_H
#define BUFFERS_H

#include "check.h"

enum { LARGEST = (2 << 20) + 4099, GUARD = 64, BLANK = 0xa5, ARENA = (LARGEST + 4096) / 64 * 64 };
enum region { HEAP, GLOBAL, REGIONS };
static const char *const region_names[] = {"heap", "global"};

/* Destinations are cut from an arena that is blank on every PE, and none is used twice without a
 * synchronization. So each is ready on all PEs, and collectives may legally run back to back. */
static struct {
    unsigned char *base;
    size_t used;
} arenas[REGIONS];
static unsigned char *sources[REGIONS];

/* A private model of a destination. */
static unsigned char *expected;

enum { NOISE_STARTS = 1 << 16 };
static uint64_t *noise_words;

/* ARENA pseudo-random bytes, the same on whichever PE asks. */
static inline const unsigned char *noise(int pe, unsigned round)
{
    return (unsigned char *)noise_words + (pe * 2039u + round * 13u) % NOISE_STARTS;
}

static inline void open_buffers(void)
{
    static _Alignas(64) unsigned char global_arena[ARENA], global_source[ARENA];
    arenas[HEAP].base = must(shmem_align(64, ARENA));
    arenas[GLOBAL].base = global_arena;
    sources[HEAP] = must(shmem_align(64, ARENA));
    sources[GLOBAL] = global_source;
    EACH(arena, arenas)
        memset(arena->base, BLANK, ARENA);

    expected = must(malloc(ARENA));
    noise_words = must(malloc(ARENA + NOISE_STARTS));
    uint64_t bits = hash(0, 0);
    for (size_t i = 0; i < (ARENA + NOISE_STARTS) / sizeof bits; i++) {
        bits = bits * 6364136223846793005u + 1;
        noise_words[i] = bits ^ bits >> 32;
    }
    shmem_barrier_all();
}

/* Blanks the arenas. This PE must have seen the end of every operation on its destinations. */
static inline void recycle(shmem_team_t team)
{
    EACH(arena, arenas) {
        memset(arena->base, BLANK, arena->used);
        arena->used = 0;
    }
    CHECK(shmem_team_sync(team) == 0);
}

/* A blank destination between guards, `skew` bytes after a cache line's start. Collective. */
static inline unsigned char *fresh(shmem_team_t team, enum region region, size_t bytes, size_t skew)
{
    size_t room = (GUARD + skew + bytes + GUARD + 63) / 64 * 64;
    CHECK(room <= ARENA);
    if (arenas[region].used + room > ARENA)
        recycle(team);
    unsigned char *dest = arenas[region].base + arenas[region].used + GUARD + skew;
    arenas[region].used += room;
    return dest;
}

static inline void check_guards(const unsigned char *dest, size_t bytes)
{
    CHECK(all_bytes_are(dest - GUARD, GUARD, BLANK));
    CHECK(all_bytes_are(dest + bytes, GUARD, BLANK));
}

static inline void check_as_expected(const unsigned char *dest, size_t bytes)
{
    CHECK(memcmp(dest, expected, bytes) == 0);
    check_guards(dest, bytes);
}

/* A misalignment that still suits elements of this width. */
static inline size_t skew(unsigned round, unsigned which, size_t width)
{
    return hash(round, which) % 64 / width * width;
}

/* Steps through the byte counts at which a library might change its algorithm: every small one,
 * those around each power of two and one between them, then two large ones. */
static inline size_t next_size(size_t bytes)
{
    if (bytes <= 64)
        return bytes + 1;
    if (bytes > 128 << 10)
        return bytes < 500009 ? 500009 : bytes < LARGEST ? LARGEST : SIZE_MAX;
    size_t power = 64;
    while (2 * power <= bytes)
        power *= 2;
    if (bytes == power || bytes == 2 * power - 1)
        return bytes + 1;
    return bytes == power + 1 ? power + power / 2 + 5 : 2 * power - 1;
}

#define EACH_SIZE(bytes, limit) for (size_t bytes = 0; bytes <= (limit); bytes = next_size(bytes))

/* The bytes from the first of `blocks` strided blocks to the end of the last. */
static inline size_t span(size_t stride, size_t block, size_t blocks, size_t width)
{
    return block && blocks ? ((blocks - 1) * stride + block) * width : 0;
}

#endif
