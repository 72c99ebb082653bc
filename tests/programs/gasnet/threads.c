/* Threads that all send, poll and transfer at once, in a program that also uses OpenSHMEM. */
#include "client.h"

#include <shmem.h>

enum { THREADS = 4, ROUNDS = 500, ON_ADD = 200, ON_ADDED };

static gasnet_hsl_t lock = GASNET_HSL_INITIALIZER;
static long total, symmetric;
static gasnett_atomic_t answered[THREADS];
static gasnet_threadinfo_t infos[THREADS];

static void add(long amount) {
    gasnet_hsl_lock(&lock);
    total += amount;
    gasnet_hsl_unlock(&lock);
}

static void on_add(gasnet_token_t token, gasnet_handlerarg_t thread) {
    add(1);
    OK(gasnet_AMReplyShort1(token, ON_ADDED, thread));
}

static void on_added(gasnet_token_t token, gasnet_handlerarg_t thread) {
    (void)token;
    gasnett_atomic_increment(&answered[thread], GASNETT_ATOMIC_REL);
}

static void *work(void *argument) {
    const int thread = (int)(uintptr_t)argument;
    long *const slot = (long *)areas[next] + thread;
    infos[thread] = GASNET_GET_THREADINFO();
    for (long round = 1; round <= ROUNDS; round++) {
        for (gasnet_node_t node = 0; node < nodes; node++)
            OK(gasnet_AMRequestShort1(node, ON_ADD, thread));
        add(1000000);
        gasnet_put_nbi(next, slot, &round, sizeof round);
        if (round % 50 == 0) {
            gasnet_wait_syncnbi_puts();
            CHECK(gasnet_get_val(next, slot, sizeof round) == (uint64_t)round);
            GASNET_BLOCKUNTIL(gasnett_atomic_read(&answered[thread], 0) == round * nodes);
        }
    }
    return NULL;
}

static void *find_locked(void *argument) {
    CHECK(gasnet_hsl_trylock(&lock) == GASNET_ERR_NOT_READY);
    return argument;
}

int main(void) {
    gasnet_handlerentry_t table[] = {{0, NULL}, {ON_ADD, HANDLER(on_add)}, {ON_ADDED, HANDLER(on_added)}};
    start(table, COUNT(table));
    shmem_init();
    CHECK(shmem_my_pe() == (int)me);
    OK(gasnet_set_waitmode(GASNET_WAIT_BLOCK));
    pthread_t threads[THREADS];
    for (uintptr_t i = 1; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    work(NULL);
    for (int i = 1; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        CHECK(infos[i] != infos[0]);
    }
    /* Slower nodes need this one's handlers while it is in an OpenSHMEM barrier. */
    shmem_long_atomic_add(&symmetric, 1, 0);
    shmem_barrier_all();
    CHECK(total == THREADS * ROUNDS * (1000000L + nodes) && symmetric == (me == 0 ? nodes : 0));
    /* The segment is symmetric memory. */
    CHECK(shmem_long_g((long *)areas[me], (int)next) == ROUNDS);
    gasnet_hsl_lock(&lock);
    CHECK(pthread_create(threads, NULL, find_locked, NULL) == 0 && pthread_join(*threads, NULL) == 0);
    gasnet_hsl_unlock(&lock);
    shmem_finalize();
    finish();
}
