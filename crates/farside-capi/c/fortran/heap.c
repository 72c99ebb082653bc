/* SHPALLOC and its relatives. They answer a bad address with a code, where C's routines end the
 * job, so they keep their own record of blocks. Being collective, they never run concurrently. */
#include "fortran.h"

#include <search.h>
#include <stdlib.h>

enum code { DONE, MOVED, BAD_LENGTH = -1, NO_MEMORY = -2, OUTSIDE = -3, FREE = -4, INTERIOR = -5 };
enum { WORD_BYTES = 4 };

struct block {
    uintptr_t start, end;
};

static void *live_blocks;
/* Covers every block that has ever been handed out. */
static struct block extent = {UINTPTR_MAX, 0};

/* Blocks that overlap are equal. */
static int compare(const void *left, const void *right) {
    const struct block *a = left, *b = right;
    return (a->start >= b->end) - (b->start >= a->end);
}

static struct block *overlapping(const void *address, size_t bytes) {
    const struct block wanted = {(uintptr_t)address, (uintptr_t)address + bytes};
    struct block **found = tfind(&wanted, &live_blocks, compare);
    return found ? *found : NULL;
}

static void forget(const void *address, size_t bytes) {
    for (struct block *block; (block = overlapping(address, bytes)); free(block))
        tdelete(block, &live_blocks, compare);
}

static void remember(const char *routine, const void *address, size_t bytes) {
    /* Finalization frees blocks without a word to this record. */
    forget(address, bytes);
    struct block *block = malloc(sizeof *block);
    if (block)
        *block = (struct block){(uintptr_t)address, (uintptr_t)address + bytes};
    if (!block || !tsearch(block, &live_blocks, compare))
        farside_reject(routine, "the process is out of memory");
    extent.start = block->start < extent.start ? block->start : extent.start;
    extent.end = block->end > extent.end ? block->end : extent.end;
}

static enum code classify(const void *address) {
    const uintptr_t at = (uintptr_t)address;
    if (at < extent.start || at >= extent.end)
        return OUTSIDE;
    const struct block *block = overlapping(address, 1);
    return !block ? FREE : block->start == at ? DONE : INTERIOR;
}

static int report(const char *routine, enum code code, bool fatal) {
    static const char *const causes[] = {
        [-BAD_LENGTH] = "length is not greater than 0",
        [-NO_MEMORY] = "the symmetric heap has no room for length words",
        [-OUTSIDE] = "addr did not come from shpalloc",
        [-FREE] = "the block at addr is already free",
        [-INTERIOR] = "addr is inside a block, not at its start",
    };
    if (fatal)
        farside_reject(routine, causes[-code]);
    return code;
}

int farside_fortran_allocate(const char *routine, void **address, int words, bool fatal) {
    if (words <= 0)
        return report(routine, BAD_LENGTH, fatal);
    const size_t bytes = (size_t)words * WORD_BYTES;
    void *block = farside_malloc(routine, bytes);
    if (!block)
        return report(routine, NO_MEMORY, fatal);
    remember(routine, block, bytes);
    *address = block;
    return DONE;
}

int farside_fortran_resize(const char *routine, void **address, int words, bool fatal) {
    void *const old = *address;
    const enum code code = words <= 0 ? BAD_LENGTH : classify(old);
    if (code != DONE)
        return report(routine, code, fatal);
    const size_t bytes = (size_t)words * WORD_BYTES;
    void *block = farside_realloc(routine, old, bytes);
    if (!block)
        return report(routine, NO_MEMORY, fatal);
    forget(old, 1);
    remember(routine, block, bytes);
    *address = block;
    return block == old ? DONE : MOVED;
}

int farside_fortran_free(const char *routine, void *address, bool fatal) {
    const enum code code = classify(address);
    if (code != DONE)
        return report(routine, code, fatal);
    farside_free(routine, address);
    forget(address, 1);
    return DONE;
}
