/* Makes the mistake that its argument names, on the last PE, while the others wait. Each is on a
 * line of its own, so that a test can find the line that the message must give. */
#include <shmem.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CASE(name) if (strcmp(argv[1], name) == 0)

static long global[4], lock, held, sync_array[SHMEM_SYNC_SIZE], work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
static const long constant[2] = {1, 2};
static long *volatile nowhere;
static volatile int zero, deeper = 1;

static long recurse(volatile long *above) {
    volatile long frame[64] = {above[0]};
    return deeper ? recurse(frame) + frame[1] : 0;
}

int main(int argc, char **argv) {
    long local[4] = {0}, *private = calloc(4, sizeof *private);
    if (argc != 2) return 2;
    CASE("early put") shmem_long_p(global, 1, 0);
    CASE("early query") shmem_my_pe();
    CASE("early barrier") shmem_barrier_all();
    CASE("early quiet") shmem_quiet();

    shmem_init();
    int n = shmem_n_pes();
    /* The last 8 words of the heap's last page. */
    long *block = shmem_calloc(1 << 16, 1), *heap = block + (1 << 16) / sizeof *block - 8;
    long *freed = shmem_malloc(64);
    shmem_team_t alone, dead, column;
    shmem_ctx_t ctx, dead_ctx;
    shmem_free(freed);
    shmem_team_split_2d(SHMEM_TEAM_WORLD, 1, NULL, 0, &alone, NULL, 0, &column);
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, n, NULL, 0, &dead);
    shmem_team_create_ctx(alone, 0, &ctx);
    shmem_team_create_ctx(dead, 0, &dead_ctx);
    shmem_team_destroy(dead);
    if (shmem_my_pe() == 0) shmem_set_lock(&held);
    shmem_barrier_all();

    CASE("everyone") shmem_long_p(heap, 1, n);
    if (shmem_my_pe() == n - 1) {
        printf("before the mistake");
        CASE("pe too large") shmem_long_p(heap, 1, n);
        CASE("pe negative") shmem_getmem(local, global, 8, -1);
        CASE("pe of atomic") shmem_long_atomic_inc(heap, n + 5);
        CASE("pe in team") shmem_ctx_long_p(ctx, heap, 1, 1);
        CASE("pe of quiet") shmem_pe_quiet(&n, 1);
        CASE("root") shmem_long_broadcast(SHMEM_TEAM_WORLD, heap, global, 1, n);
        CASE("stack") shmem_long_put(local, global, 2, 0);
        CASE("malloc") shmem_long_p(private, 1, 0);
        CASE("null") shmem_long_g(nowhere, 0);
        CASE("library") shmem_putmem(stdout, local, 1, 0);
        CASE("stack wait") shmem_long_wait_until(local, SHMEM_CMP_EQ, 0);
        CASE("stack lock") shmem_set_lock(local);
        CASE("stack signal") shmem_putmem_signal(heap, local, 8, (uint64_t *)local, 1, SHMEM_SIGNAL_SET, 0);
        CASE("stack reduce") shmem_long_sum_reduce(SHMEM_TEAM_WORLD, local, global, 1);
        CASE("stack pSync") shmem_barrier(0, 0, n, local);
        CASE("constant") shmem_long_p((long *)constant, 1, 0);
        CASE("freed") shmem_long_p(freed, 1, 0);
        CASE("past heap") shmem_long_put(heap + 7, local, 2, 0);
        CASE("past globals") shmem_getmem(private, global, 1 << 30, 0);
        CASE("past by stride") shmem_long_iput(heap, local, 8, 1, 2, 0);
        CASE("negative count") shmem_long_put(heap, local, (size_t)(zero - 1), 0);
        CASE("stride") shmem_long_iget(local, heap, 1, zero, 2, 0);
        CASE("null source") shmem_long_put(heap, nowhere, 1, 0);
        CASE("misaligned") shmem_long_atomic_add((long *)((char *)heap + 4), 1, 0);
        CASE("comparison") shmem_long_wait_until(heap, 99, 0);
        CASE("signal operation") shmem_putmem_signal(heap, local, 8, (uint64_t *)global, 1, 99, 0);
        CASE("free malloc") shmem_free(private);
        CASE("free global") shmem_free(global);
        CASE("free interior") shmem_free(block + 1);
        CASE("double free") shmem_free(freed);
        CASE("realloc freed") shmem_realloc(freed, 8);
        CASE("alignment") shmem_align(24, 8);
        CASE("dead team") shmem_team_sync(dead);
        CASE("dead context") shmem_ctx_long_p(dead_ctx, heap, 1, 0);
        CASE("invalid context") shmem_ctx_long_p(SHMEM_CTX_INVALID, heap, 1, 0);
        CASE("destroy world") shmem_team_destroy(SHMEM_TEAM_WORLD);
        CASE("unheld lock") shmem_clear_lock(&lock);
        CASE("outside set") shmem_barrier(0, 0, 1, sync_array);
        CASE("set too large") shmem_long_sum_to_all(heap, global, 1, 0, 1, n, work, sync_array);
        CASE("overlap") shmem_long_sum_reduce(SHMEM_TEAM_WORLD, heap + 1, heap, 4);
        CASE("alltoall in place") shmem_long_alltoall(SHMEM_TEAM_WORLD, heap, heap, 1);
        CASE("another's lock") shmem_clear_lock(&held);
        CASE("segfault") *nowhere = 1;
        CASE("segfault in put") shmem_putmem(heap, nowhere + 1, 64 + zero, 0);
        CASE("abort") abort();
        CASE("overflow") recurse(local);
        CASE("killed") raise(SIGKILL);
    }
    shmem_barrier_all();
    shmem_finalize();
    CASE("late put") shmem_long_p(global, 1, 0);
    free(private);
    return 0;
}
