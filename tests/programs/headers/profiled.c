/* Calls what tool.c replaces. */
#include <pshmem.h>

#include "expect.h"

int main(void) {
    static long global, work[SHMEM_SYNC_SIZE];
    long copy = 0;
    shmem_init();
    long *block = (long *)shmalloc(sizeof *block);
    shmem_long_p(block, 1, 0);
    shmem_p(&global, 2, 0);
    pshmem_long_p(&global, 3, 0);
    shmem_quiet();
    EXPECT(shmem_ctx_long_atomic_fetch_add(SHMEM_CTX_DEFAULT, block, 4, 0) == 1);
    shmem_long_wait_until(block, SHMEM_CMP_EQ, 5);
    shmem_getmem(&copy, &global, sizeof copy, 0);
    EXPECT(copy == 3 && shmem_long_g(block, 0) == 5);
    shmem_sync(0, 0, 1, work);
    shmem_pcontrol(2, "flush");
    shmem_finalize();
    return 0;
}
