// Two blocks of a megabyte meet, or overlap by one byte.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>

enum { SIZE = 1 << 20 };
static char source[SIZE];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    char *blocks = shmem_malloc(2 * SIZE);
    if (me == 0)
        shmem_putmem(blocks, source, SIZE, 2); // FAULT
#if FAULTY
    size_t start = SIZE - 1;
#else
    size_t start = SIZE;
#endif
    if (me == 1)
        shmem_putmem(blocks + start, source, SIZE, 2); // FAULT
    shmem_free(blocks);
    shmem_finalize();
    return 0;
}
