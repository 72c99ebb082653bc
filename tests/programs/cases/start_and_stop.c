/* Starts the library twice, nested, so that what it prints at start-up can be examined. */
#include "conformance/check.h"

int main(void)
{
    start();
    shmem_init();
    shmem_free(must(shmem_malloc(8)));
    shmem_finalize();
    return finish();
}
