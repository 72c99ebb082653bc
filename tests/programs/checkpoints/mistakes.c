/* The last PE makes the mistake that the argument names. */
#include "../conformance/check.h"

#include <shmemx.h>
#include <sys/mman.h>

static const char *mistake;

static bool makes(const char *name) { return me == npes - 1 && strcmp(mistake, name) == 0; }

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    mistake = argv[1];
    start();
    static const long constant = 1;
    long *block = shmem_malloc(64), own[8] = {0};
    size_t huge = (size_t)512 << 30;
    char *mapped = mmap(NULL, huge, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(mapped != MAP_FAILED);
    shmemx_protect("own", own, sizeof own);

    if (makes("no name"))
        shmemx_protect(NULL, own, 8);
    if (makes("empty name"))
        shmemx_protect("", own, 8);
    if (makes("null"))
        shmemx_protect("x", NULL, 8);
    if (makes("negative"))
        shmemx_protect("x", own, (size_t)-8);
    if (makes("constant"))
        shmemx_protect("x", (void *)&constant, 8);
    if (makes("overrun"))
        shmemx_protect("x", block, 4096);
    if (makes("freed"))
        shmemx_protect("x", block, 64);
    if (makes("unmapped") || makes("huge"))
        shmemx_protect("x", mapped, huge);
    if (makes("unmapped"))
        munmap(mapped, huge);
    shmem_free(block);
    makes("mismatch") ? shmemx_rollback() : shmemx_checkpoint();

    if (makes("resized"))
        shmemx_protect("own", own, 8);
    if (makes("renamed")) {
        shmemx_protect("own", NULL, 0);
        shmemx_protect("mine", own, sizeof own);
    }
    shmemx_rollback();
    shmemx_checkpoint();
    return finish();
}
