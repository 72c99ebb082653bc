// shmem_barrier_all completes the default context only.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_ctx_t ctx;
    shmem_ctx_create(0, &ctx);
    if (me == 0)
        shmem_ctx_long_p(ctx, &x, 1, 1); // FAULT
#if !FAULTY
    shmem_ctx_quiet(ctx);
#endif
    shmem_barrier_all();
    if (me == 1)
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    shmem_ctx_destroy(ctx);
    shmem_finalize();
    return 0;
}
