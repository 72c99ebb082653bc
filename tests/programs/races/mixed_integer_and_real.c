// Atomics of one size but different types do not exclude each other.
// kind: mixed-atomics; pes: 2; needs: oshrun --check
#include <shmem.h>

static union {
    long integer;
    double real;
} word;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_atomic_swap(&word.integer, 1, 1); // FAULT
    } else {
#if FAULTY
        shmem_double_atomic_swap(&word.real, 2, 1); // FAULT
#else
        shmem_long_atomic_swap(&word.integer, 2, 1);
#endif
    }
    shmem_finalize();
    return 0;
}
