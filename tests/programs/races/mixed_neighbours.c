// Atomics of different types may work on the two halves of a word, but not on one half.
// kind: mixed-atomics; pes: 2; needs: oshrun --check
#include <shmem.h>

static _Alignas(8) union {
    int integer;
    float real;
} halves[2];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
#if FAULTY
    int index = 0;
#else
    int index = 1;
#endif
    if (me == 0)
        shmem_int_atomic_set(&halves[0].integer, 1, 0); // FAULT
    else
        shmem_float_atomic_set(&halves[index].real, 2, 0); // FAULT
    shmem_finalize();
    return 0;
}
