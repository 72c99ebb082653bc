/* Memory that was freed is whole again, calloc clears it, and realloc carries contents through it.
 * The heap is capped at HEAP bytes, so that reuse is certain. */
#include "conformance/check.h"

enum { HEAP = 4 << 20 };

static void soil_the_heap(void)
{
    shmem_free(memset(must(shmem_malloc(HEAP)), 0xff, HEAP));
}

static void calloc_clears_its_block_and_nothing_else(void)
{
    static const size_t sizes[] = {1, 63, 4095, 4096, 4097, 70001, (2 << 20) + 5};
    EACH(size, sizes) {
        DOING("calloc of %zu bytes", *size);
        soil_the_heap();
        char *before = memset(must(shmem_malloc(100)), 1, 100), *hole = must(shmem_malloc(*size));
        char *after = memset(must(shmem_malloc(100)), 2, 100);
        shmem_free(hole);

        /* A late PE must not clear what an early one has already put. */
        if (me == 0)
            dawdle(500);
        char *block = must(shmem_calloc(*size, 1));
        shmem_char_p(block, 3, right);
        shmem_barrier_all();
        CHECK(*block == 3 && all_bytes_are(block + 1, *size - 1, 0));
        CHECK(*size == 1 || shmem_char_g(block + *size - 1, right) == 0);
        CHECK(all_bytes_are(before, 100, 1) && all_bytes_are(after, 100, 2));
        shmem_free(before);
        shmem_free(after);
        shmem_free(block);
    }
}

/* Freeing waits for everybody, so a late put cannot land in the memory's next life. */
static void late_puts_precede_the_free(void)
{
    char *block = must(shmem_malloc(HEAP));
    if (me == 0)
        dawdle(2000);
    shmem_char_p(block + 5, 1, right);
    shmem_free(block);
    block = must(shmem_calloc(HEAP, 1));
    CHECK(all_bytes_are(block, HEAP, 0));
    shmem_free(block);
}

static void fill(uint32_t *words, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = i * MAX_PES + me;
}

static void check_filled(const uint32_t *words, size_t bytes)
{
    size_t count = bytes / sizeof *words;
    for (size_t i = 0; i < count; i++)
        CHECK(words[i] == i * MAX_PES + me);
    CHECK(shmem_uint32_g(&words[count - 1], right) == (count - 1) * MAX_PES + right);
}

/* The block grows and shrinks with free memory before it, after it, on both sides or on neither. */
static void realloc_keeps_contents(void)
{
    enum { OLD = 100000 };
    static const size_t new_sizes[] = {4, OLD - 4, OLD, OLD + 4, OLD + 5000, 1 << 20};
    for (int freed = 0; freed < 4; freed++) {
        EACH(size, new_sizes) {
            DOING("realloc to %zu bytes, with neighbours %d freed", *size, freed);
            void *before = must(shmem_malloc(8000));
            uint32_t *block = must(shmem_malloc(OLD));
            void *neighbours[] = {before, must(shmem_malloc(8000))}, *end = must(shmem_malloc(8));
            fill(block, OLD);
            for (int i = 0; i < 2; i++) {
                memset(neighbours[i], 7, 8000);
                if (freed >> i & 1) {
                    shmem_free(neighbours[i]);
                    neighbours[i] = NULL;
                }
            }
            CHECK(shmem_realloc(block, HEAP) == NULL);
            block = must(shmem_realloc(block, *size));
            shmem_barrier_all();
            check_filled(block, *size < OLD ? *size : OLD);
            shmem_barrier_all();
            memset(block, 0xff, *size);
            EACH(neighbour, neighbours) {
                CHECK(!*neighbour || all_bytes_are(*neighbour, 8000, 7));
                shmem_free(*neighbour);
            }
            shmem_free(end);
            shmem_free(block);
        }
    }
}

static void late_puts_move_with_the_block(void)
{
    int *block = must(shmem_calloc(1, sizeof *block)), *obstacle = must(shmem_malloc(8));
    if (me == 0)
        dawdle(2000);
    shmem_int_p(block, me + 1, right);
    block = must(shmem_realloc(block, 1 << 20));
    CHECK(*block == left + 1);
    shmem_free(block);
    shmem_free(obstacle);
}

static void nothing_leaks(void)
{
    void *shrunk = must(shmem_realloc(memset(must(shmem_malloc(HEAP)), 1, HEAP), 8));
    void *tail = must(shmem_calloc(HEAP - 8192, 1));
    CHECK(all_bytes_are(tail, HEAP - 8192, 0));
    CHECK(shmem_realloc(tail, 0) == NULL);
    shmem_free(must(shmem_align(1 << 20, 8)));
    shmem_free(shrunk);

    void *pieces[64];
    EACH(piece, pieces)
        *piece = must(shmem_malloc(HEAP / LENGTH(pieces)));
    for (size_t i = 0; i < LENGTH(pieces); i++)
        shmem_free(pieces[i * 37 % LENGTH(pieces)]);
    soil_the_heap();
}

int main(void)
{
    start();
    RUN(calloc_clears_its_block_and_nothing_else);
    RUN(late_puts_precede_the_free);
    RUN(realloc_keeps_contents);
    RUN(late_puts_move_with_the_block);
    RUN(nothing_leaks);
    return finish();
}
