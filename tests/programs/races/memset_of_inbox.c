// memset clears a buffer, up to or into the part that another PE is filling.
// kind: race; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <string.h>

static char inbox[512];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
#if FAULTY
    size_t cleared = 257;
#else
    size_t cleared = 256;
#endif
    if (me == 0)
        shmem_putmem(inbox + 256, "hello", 5, 1); // FAULT
    else
        memset(inbox, 0, cleared); // FAULT
    shmem_finalize();
    return 0;
}
