// Destroying a context completes its puts, and not another context's.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_ctx_t used, idle;
    shmem_ctx_create(0, &used);
    shmem_ctx_create(0, &idle);
    if (me == 0)
        shmem_ctx_long_p(used, &x, 1, 1); // FAULT
#if FAULTY
    shmem_ctx_destroy(idle);
#else
    shmem_ctx_destroy(used);
#endif
    shmem_sync_all();
    if (me == 1)
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    shmem_finalize();
    return 0;
}
