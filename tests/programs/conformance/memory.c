/* The symmetric heap, and the queries about addresses. */
#include "check.h"

/* Writes both ends of the right neighbour's block, with no barrier since the allocation. */
static void check_usable(unsigned char *block, size_t bytes, size_t alignment)
{
    CHECK(block != NULL && (uintptr_t)block % alignment == 0);
    shmem_uchar_p(block, me + 1, right);
    if (bytes > 1)
        shmem_uchar_p(block + bytes - 1, me + 1, right);
    shmem_barrier_all();
    CHECK(block[0] == left + 1 && block[bytes - 1] == left + 1);
}

static void every_allocator(void)
{
    static const size_t sizes[] = {1, 7, 16, 63, 4095, 4096, 4097, 100003, 3 << 20};
    static const long hints[] = {0, SHMEM_MALLOC_ATOMICS_REMOTE, SHMEM_MALLOC_SIGNAL_REMOTE,
                                 SHMEM_MALLOC_ATOMICS_REMOTE | SHMEM_MALLOC_SIGNAL_REMOTE};
    EACH(size, sizes) {
        DOING("allocations of %zu bytes", *size);
        void *blocks[3 + LENGTH(hints)], **next = blocks;
        *next++ = shmem_malloc(*size);
        *next++ = shmem_calloc(*size, 1);
        *next++ = shmem_realloc(NULL, *size);
        EACH(hint, hints)
            *next++ = shmem_malloc_with_hints(*size, *hint);
        EACH(block, blocks)
            check_usable(*block, *size, _Alignof(max_align_t));
        EACH(block, blocks)
            shmem_free(*block);
    }
}

static void every_alignment(void)
{
    void *blocks[32], **next = blocks;
    for (size_t alignment = sizeof(void *); alignment <= 16 << 20; alignment *= 2) {
        DOING("an alignment of %zu", alignment);
        check_usable(*next++ = shmem_align(alignment, 24), 24, alignment);
    }
    while (next > blocks)
        shmem_free(*--next);
}

/* Only one PE calls, so a barrier in any of these would never end. */
static void empty_requests_are_local(void)
{
    if (me != npes - 1)
        return;
    CHECK(shmem_malloc(0) == NULL);
    CHECK(shmem_malloc_with_hints(0, SHMEM_MALLOC_ATOMICS_REMOTE) == NULL);
    CHECK(shmem_align(64, 0) == NULL);
    CHECK(shmem_calloc(0, 8) == NULL && shmem_calloc(8, 0) == NULL);
    CHECK(shmem_calloc(0, SIZE_MAX) == NULL && shmem_calloc(SIZE_MAX, 0) == NULL);
    CHECK(shmem_realloc(NULL, 0) == NULL);
    shmem_free(NULL);
}

/* One PE puts late, and the routine's own barrier must complete that. */
static void allocation_is_a_barrier(void)
{
    static int flags[5];
    void *blocks[4] = {NULL};
    for (size_t step = 0; step < LENGTH(flags); step++) {
        if (me == 0) {
            dawdle(1000);
            for (int pe = 0; pe < npes; pe++)
                shmem_int_p(&flags[step], 1, pe);
        }
        switch (step) {
        case 0: blocks[0] = must(shmem_malloc(8)); break;
        case 1: blocks[1] = must(shmem_calloc(1, 8)); break;
        case 2: blocks[2] = must(shmem_align(128, 8)); break;
        case 3: blocks[3] = must(shmem_malloc_with_hints(8, 0)); break;
        default: shmem_free(blocks[3]);
        }
        CHECK(flags[step] == 1);
    }
    for (int i = 0; i < 3; i++)
        shmem_free(blocks[i]);
}

/* Each block is filled by the left neighbour with a byte of its own, so that blocks that overlap,
 * or lie differently on two PEs, show. */
static void random_allocations(void)
{
    enum { MOST = 1 << 17 };
    static unsigned char filling[MOST];
    struct {
        unsigned char *block;
        size_t bytes;
    } slots[24] = {{NULL, 0}};
    for (unsigned step = 0; step < 400; step++) {
        size_t index = hash(step, 0) % LENGTH(slots), old_bytes = slots[index].bytes;
        size_t bytes = 1 + hash(step, 1) % (MOST >> hash(step, 2) % 16);
        unsigned char *block = slots[index].block, mark = 1 + index + LENGTH(slots) * (left % 8);
        unsigned choice = hash(step, 3) % 3;
        DOING("step %u, from %zu bytes to %zu", step, old_bytes, bytes);
        CHECK(all_bytes_are(block, old_bytes, mark));
        if (block && choice == 0) {
            shmem_free(block);
            block = NULL;
            bytes = 0;
        } else if (block) {
            block = must(shmem_realloc(block, bytes));
            CHECK(all_bytes_are(block, bytes < old_bytes ? bytes : old_bytes, mark));
        } else if (choice == 0) {
            block = must(shmem_calloc(1, bytes));
            CHECK(all_bytes_are(block, bytes, 0));
        } else {
            block = must(choice == 1 ? shmem_malloc(bytes) : shmem_align(8 << step % 12, bytes));
        }
        slots[index].block = block;
        slots[index].bytes = bytes;
        shmem_sync_all();
        shmem_putmem(block, memset(filling, 1 + index + LENGTH(slots) * (me % 8), bytes), bytes,
                     right);
        shmem_barrier_all();
    }
    EACH(slot, slots) {
        CHECK(all_bytes_are(slot->block, slot->bytes,
                            1 + (slot - slots) + LENGTH(slots) * (left % 8)));
        CHECK(shmem_realloc(slot->block, 0) == NULL);
    }
}

static void accessibility(void)
{
    static int zeroed, initialised = 1;
    static const int constant = 2;
    int on_stack = 0, *private = must(calloc(1, 8)), *symmetric = must(shmem_malloc(4096));
    for (int pe = 0; pe < npes; pe++) {
        CHECK(shmem_pe_accessible(pe) == 1);
        CHECK(shmem_addr_accessible(&zeroed, pe) == 1);
        CHECK(shmem_addr_accessible(&initialised, pe) == 1);
        CHECK(shmem_addr_accessible(&constant, pe) == 1);
        CHECK(shmem_addr_accessible(symmetric, pe) == 1);
        CHECK(shmem_addr_accessible((char *)symmetric + 4095, pe) == 1);
        CHECK(shmem_addr_accessible(&on_stack, pe) == 0);
        CHECK(shmem_addr_accessible(private, pe) == 0);
        CHECK(shmem_addr_accessible(NULL, pe) == 0);
    }
    const int strangers[] = {-1, npes, INT_MIN, INT_MAX};
    EACH(pe, strangers)
        CHECK(shmem_pe_accessible(*pe) == 0 && shmem_addr_accessible(&zeroed, *pe) == 0);
    free(private);
    shmem_free(symmetric);
}

/* There is a pointer to each PE of the shared team. Others may have none. */
static void direct_pointers(void)
{
    static int global[MAX_PES];
    int *arrays[] = {global, must(shmem_calloc(MAX_PES, sizeof(int)))};
    shmem_team_t reversed = reversed_world();
    EACH(array, arrays) {
        int *mine = *array + me;
        CHECK(shmem_ptr(mine, me) == mine);
        CHECK(shmem_team_ptr(SHMEM_TEAM_INVALID, mine, 0) == NULL);
        for (int pe = 0; pe < npes; pe++) {
            int *direct = shmem_ptr(mine, pe);
            int shared = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED);
            CHECK(shmem_team_ptr(SHMEM_TEAM_WORLD, mine, pe) == direct);
            CHECK(shmem_team_ptr(reversed, mine, npes - 1 - pe) == direct);
            if (shared >= 0)
                CHECK(direct && shmem_team_ptr(SHMEM_TEAM_SHARED, mine, shared) == direct);
            if (direct)
                *direct = 100 * me + pe + 1;
            else
                shmem_int_p(mine, 100 * me + pe + 1, pe);
        }
        shmem_barrier_all();
        for (int pe = 0; pe < npes; pe++) {
            const int *direct = shmem_ptr(*array, pe);
            CHECK((*array)[pe] == 100 * pe + me + 1);
            CHECK(!direct || direct[right] == 100 * right + pe + 1);
        }
    }
}

int main(void)
{
    start();
    RUN(every_allocator);
    RUN(every_alignment);
    RUN(empty_requests_are_local);
    RUN(allocation_is_a_barrier);
    RUN(random_allocations);
    RUN(accessibility);
    RUN(direct_pointers);
    return finish();
}
