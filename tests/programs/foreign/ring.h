/* Passes each PE's number to the next, through a global and through the heap. */
#include "conformance/check.h"

static long received = -1;

static void pass_round_the_ring(void)
{
    int pe = shmem_my_pe(), pes = shmem_n_pes();
    long *on_heap = shmem_malloc(sizeof *on_heap);
    shmem_long_p(&received, pe, (pe + 1) % pes);
    shmem_long_p(on_heap, pe, (pe + 1) % pes);
    shmem_barrier_all();
    CHECK(received == (pe + pes - 1) % pes && *on_heap == received);
    received = -1;
    shmem_free(on_heap);
}
