/* heap_size BYTES: the heap holds BYTES rounded up to a page, and no more.
 * heap_size: it holds at least 64 MiB. */
#include "conformance/check.h"
#include <unistd.h>

static void fits(size_t bytes)
{
    char *block = must(shmem_malloc(bytes));
    shmem_char_p(&block[bytes - 1], me + 1, right);
    shmem_barrier_all();
    CHECK(block[bytes - 1] == left + 1);
    shmem_free(block);
}

int main(int argc, char **argv)
{
    start();
    if (argc == 1) {
        fits(64 << 20);
        return finish();
    }
    size_t page = sysconf(_SC_PAGESIZE);
    size_t bytes = (strtoull(argv[1], NULL, 10) + page - 1) / page * page;

    /* Teams and contexts take nothing from the program's heap. */
    shmem_ctx_t ctx;
    CHECK(shmem_team_create_ctx(reversed_world(), 0, &ctx) == 0);
    CHECK(shmem_malloc(bytes + 1) == NULL);
    if (bytes > 0) {
        fits(bytes);
        void *everything = must(shmem_malloc(bytes));
        CHECK(shmem_malloc(1) == NULL && shmem_realloc(everything, bytes + 1) == NULL);
    }
    return finish();
}
