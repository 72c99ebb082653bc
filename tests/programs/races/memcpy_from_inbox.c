// memcpy reads a buffer that another PE is filling.
// kind: race; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>
#include <string.h>

static char inbox[256];

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    char text[256] = "hello";
    if (me == 0)
        shmem_putmem(inbox, text, sizeof text, 1); // FAULT
#if !FAULTY
    shmem_barrier_all();
#endif
    if (me == 1) {
        memcpy(text, inbox, sizeof text); // FAULT
        printf("%.5s\n", text);
    }
    shmem_finalize();
    return 0;
}
