// A fence orders the data before a flag on the same context only.
// kind: unfenced-flag; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <stdio.h>

static long data, flag;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_ctx_t ctx;
    shmem_ctx_create(0, &ctx);
    if (me == 0) {
        shmem_ctx_long_p(ctx, &data, 42, 1); // FAULT
        shmem_ctx_fence(ctx);
#if FAULTY
        shmem_long_atomic_set(&flag, 1, 1);
#else
        shmem_ctx_long_atomic_set(ctx, &flag, 1, 1);
#endif
    } else {
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
        printf("%ld\n", shmem_long_g(&data, 1)); // FAULT
    }
    shmem_ctx_destroy(ctx);
    shmem_finalize();
    return 0;
}
