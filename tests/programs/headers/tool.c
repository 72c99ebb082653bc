/* A profiling tool that reports each call of a few routines, inline ones among them. */
#include <pshmem.h>
#include <stdio.h>

void shmem_long_p(long *dest, long value, int pe) {
    puts("p");
    pshmem_long_p(dest, value, pe);
}

long shmem_ctx_long_atomic_fetch_add(shmem_ctx_t ctx, long *dest, long value, int pe) {
    puts("fetch_add");
    return pshmem_ctx_long_atomic_fetch_add(ctx, dest, value, pe);
}

void shmem_getmem(void *dest, const void *source, size_t nelems, int pe) {
    puts("getmem");
    pshmem_getmem(dest, source, nelems, pe);
}

void shmem_quiet(void) {
    puts("quiet");
    pshmem_quiet();
}

void shmem_long_wait_until(long *ivar, int cmp, long cmp_value) {
    puts("wait_until");
    pshmem_long_wait_until(ivar, cmp, cmp_value);
}

void shmem_sync(int start, int log_stride, int size, long *work) {
    puts("sync");
    pshmem_sync(start, log_stride, size, work);
}

void *shmalloc(size_t size) {
    puts("shmalloc");
    return pshmalloc(size);
}
