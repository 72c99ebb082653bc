// A store and a put may go to neighbouring members of one word.
// kind: race; pes: 2; needs: oshcc --check
#include <shmem.h>

static _Alignas(8) struct {
    short mine, theirs;
} pair;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_short_p(&pair.theirs, 1, 1); // FAULT
    } else {
#if FAULTY
        pair.theirs = 2; // FAULT
#else
        pair.mine = 2;
#endif
    }
    shmem_finalize();
    return 0;
}
