// Atomics of 32 and of 64 bits on one word do not exclude each other.
// kind: mixed-atomics; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdint.h>

static union {
    uint64_t whole;
    uint32_t halves[2];
} word;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_uint64_atomic_add(&word.whole, 1, 0); // FAULT
#if !FAULTY
    shmem_barrier_all();
#endif
    if (me == 1)
        shmem_uint32_atomic_add(&word.halves[1], 1, 0); // FAULT
    shmem_finalize();
    return 0;
}
