/* Makes the mistake that its argument names, in a routine that is inline or checks for itself. */
#include <shmem.h>
#include <string.h>

static long words[4], work[SHMEM_REDUCE_SYNC_SIZE], scratch[SHMEM_REDUCE_MIN_WRKDATA_SIZE];

#define MISTAKE(name, call)                                                                        \
    if (argc > 1 && strcmp(argv[1], name) == 0)                                                    \
    call

int main(int argc, char **argv) {
    long local = 0;
    MISTAKE("early", shmem_long_p(words, 1, 0));
    shmem_init();
    MISTAKE("pe", shmem_long_p(words, 1, 1));
    MISTAKE("negative pe", shmem_long_g(words, -1));
    MISTAKE("stack", shmem_long_put(&local, words, 1, 0));
    MISTAKE("stack test", shmem_long_test(&local, SHMEM_CMP_EQ, 0));
    MISTAKE("comparison", shmem_long_wait_until(words, 0, 0));
    MISTAKE("context", shmem_ctx_long_p(SHMEM_CTX_INVALID, words, 1, 0));
    MISTAKE("misaligned", shmem_long_atomic_inc((long *)((uintptr_t)words + 4), 0));
    MISTAKE("null source", shmem_long_put(words, NULL, 1, 0));
    MISTAKE("null fetch", shmem_long_atomic_fetch_nbi(NULL, words, 0));
    MISTAKE("null answer", shmem_query_thread(NULL));
    MISTAKE("count", shmem_long_sum_to_all(words, words, -1, 0, 0, 1, scratch, work));
    shmem_finalize();
    MISTAKE("late", shmem_long_g(words, 0));
    return 0;
}
