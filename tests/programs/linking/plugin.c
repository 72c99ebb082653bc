/* A shared library that uses Farside on behalf of host.c. */
#include "symmetric.h"

void run_plugin(long *host_global, long initial) {
    shmem_init();
    check_symmetric(host_global, initial, "the host's global");
    long *heap = shmem_calloc(1, sizeof *heap);
    check_symmetric(heap, 0, "the heap");
    shmem_free(heap);
    if (shmem_my_pe() == 0) puts("symmetric");
    shmem_finalize();
}
