/* No size, count or alignment wraps around into a request that the heap can meet. */
#include "conformance/check.h"

static void refused_by_every_allocator(size_t size, int *block)
{
    DOING("a size of %#zx", size);
    CHECK(shmem_malloc(size) == NULL && shmalloc(size) == NULL);
    CHECK(shmem_malloc_with_hints(size, SHMEM_MALLOC_ATOMICS_REMOTE) == NULL);
    CHECK(shmem_calloc(size, 1) == NULL && shmem_calloc(1, size) == NULL);
    CHECK(shmem_align(8, size) == NULL && shmem_align(1 << 21, size) == NULL);
    CHECK(shmem_align((size_t)1 << 63, size) == NULL && shmemalign(4096, size) == NULL);
    CHECK(shmem_realloc(NULL, size) == NULL);
    CHECK(shmem_realloc(block, size) == NULL && shrealloc(block, size) == NULL);
}

int main(void)
{
    start();
    void *first = must(shmem_malloc(5000)); /* Gives later blocks an offset that can overflow. */
    int *block = must(shmem_malloc(sizeof *block));
    *block = me;

    for (int bit = 0; bit < 64; bit++) {
        size_t power = (size_t)1 << bit;
        if (bit < 23 || bit > 60) {
            refused_by_every_allocator(-power, block);
            refused_by_every_allocator(-power - 1, block);
        }
        if (bit >= 57) {
            refused_by_every_allocator(power + 64, block);
            DOING("an alignment of %#zx", power);
            CHECK(shmem_align(power, 1) == NULL && shmem_align(power, -power) == NULL);
        }
        if (bit > 0) { /* The products wrap to zero, or to `power`. */
            size_t other = (size_t)1 << (64 - bit);
            DOING("%#zx elements of about %#zx bytes", power, other);
            CHECK(shmem_calloc(power, other) == NULL);
            CHECK(shmem_calloc(power, other + 1) == NULL && shmem_calloc(other + 1, power) == NULL);
        }
    }
    CHECK(shmem_calloc(SIZE_MAX, SIZE_MAX) == NULL);

    DOING("the heap after the refusals");
    shmem_barrier_all();
    CHECK(*block == me && shmem_int_g(block, right) == right);
    shmem_free(must(shmem_malloc(1 << 20)));
    shmem_free(block);
    shmem_free(first);
    return finish();
}
