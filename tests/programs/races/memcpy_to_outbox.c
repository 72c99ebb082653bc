// memcpy fills a buffer that another PE is reading.
// kind: race; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <string.h>

static char outbox[64];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    char text[64] = "hello";
    if (me == 0)
        memcpy(outbox, text, strlen(text) + shmem_n_pes()); // FAULT
#if !FAULTY
    shmem_sync_all();
#endif
    if (me == 1)
        shmem_getmem(text, outbox, sizeof text, 0); // FAULT
    shmem_finalize();
    return 0;
}
