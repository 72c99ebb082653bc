// Two PEs may fill different bytes of one word, but not the same byte.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>

static _Alignas(8) char text[8];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_putmem(text, "abc", 3, 2); // FAULT
#if FAULTY
    int start = 2;
#else
    int start = 3;
#endif
    if (me == 1)
        shmem_putmem(text + start, "def", 3, 2); // FAULT
    shmem_finalize();
    return 0;
}
