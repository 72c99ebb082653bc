// A request can overtake the put that it announces, whichever call its handler runs in.
// kind: race; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <shmemx.h>
#include <stdio.h>

enum { SHOW = 1 };
static long data, shown;

static void show(shmemx_am_token_t token, void *payload, size_t bytes, void *context) {
    (void)token, (void)payload, (void)bytes, (void)context;
    printf("%ld\n", data); // FAULT
    shown++;
}

int main(void) {
    shmem_init();
    shmemx_am_register(SHOW, show, NULL);
    shmem_barrier_all();
    if (shmem_my_pe() == 0) {
        shmem_long_p(&data, 7, 1); // FAULT
#if !FAULTY
        shmem_quiet();
#endif
        shmemx_am_request(SHOW, NULL, 0, 1);
        shmemx_am_quiet();
        printf("%ld\n", shmem_long_g(&shown, 1));
    }
    shmem_barrier_all();
    shmem_finalize();
    return 0;
}
