// Clearing a lock completes the default context only.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>

static long lock, data;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_ctx_t ctx;
    shmem_ctx_create(0, &ctx);
    shmem_set_lock(&lock);
    shmem_ctx_long_p(ctx, &data, me, 1); // FAULT
#if !FAULTY
    shmem_ctx_quiet(ctx);
#endif
    shmem_clear_lock(&lock);
    shmem_ctx_destroy(ctx);
    shmem_finalize();
    return 0;
}
