// A handler's put is not complete when its reply arrives.
// kind: race; pes: 2; needs: oshrun --check
#include <shmem.h>
#include <shmemx.h>
#include <stdio.h>

enum { COMPUTE = 2, COMPUTED };
static long result;

static void compute(shmemx_am_token_t token, void *payload, size_t bytes, void *context) {
    (void)payload, (void)bytes, (void)context;
    shmem_long_p(&result, 7, shmemx_am_source(token)); // FAULT
#if !FAULTY
    shmem_quiet();
#endif
    shmemx_am_reply(token, COMPUTED, NULL, 0);
}

static void computed(shmemx_am_token_t token, void *payload, size_t bytes, void *context) {
    (void)token, (void)payload, (void)bytes, (void)context;
    printf("%ld\n", shmem_long_g(&result, 0)); // FAULT
}

int main(void) {
    shmem_init();
    shmemx_am_register(COMPUTE, compute, NULL);
    shmemx_am_register(COMPUTED, computed, NULL);
    shmem_barrier_all();
    if (shmem_my_pe() == 0) {
        shmemx_am_request(COMPUTE, NULL, 0, 1);
        shmemx_am_quiet();
    }
    shmem_barrier_all();
    shmem_finalize();
    return 0;
}
