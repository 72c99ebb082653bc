// A non-blocking atomic's result arrives with the quiet of its own context.
// kind: pending-destination; pes: 2; needs: oshcc --check
#include <shmem.h>
#include <stdio.h>

static long next;

int main(void) {
    shmem_init();
    shmem_ctx_t ctx;
    shmem_ctx_create(0, &ctx);
    long ticket = -1;
    shmem_ctx_long_atomic_fetch_inc_nbi(ctx, &ticket, &next, 0); // FAULT
#if FAULTY
    shmem_quiet();
#else
    shmem_ctx_quiet(ctx);
#endif
    printf("%ld\n", ticket); // FAULT
    shmem_ctx_destroy(ctx);
    shmem_finalize();
    return 0;
}
