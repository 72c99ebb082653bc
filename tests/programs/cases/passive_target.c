/* Every kind of one-sided operation completes while its target computes and makes no calls. */
#include "conformance/check.h"

enum { WORDS = 50000 };

struct objects {
    long array[WORDS], counter, lock;
    uint64_t signal;
};

static void operate_on(struct objects *remote, int pe)
{
    static long sent[WORDS], back[WORDS];
    for (long i = 0; i < WORDS; i++)
        sent[i] = i + 1;

    shmem_set_lock(&remote->lock);
    shmem_long_put_signal(remote->array, sent, WORDS, &remote->signal, 3, SHMEM_SIGNAL_ADD, pe);
    shmem_long_atomic_add(&remote->counter, 5, pe);
    shmem_quiet();
    shmem_long_get_nbi(back, remote->array, WORDS, pe);
    shmem_quiet();
    CHECK(memcmp(back, sent, sizeof sent) == 0);
    CHECK(shmem_uint64_g(&remote->signal, pe) == 3);
    CHECK(shmem_long_atomic_compare_swap(&remote->counter, 5, 6, pe) == 5);

    shmem_long_iput(remote->array, sent, 3, 1, 100, pe);
    shmem_clear_lock(&remote->lock);
    shmem_long_iget(back, remote->array, 1, 3, 100, pe);
    CHECK(memcmp(back, sent, 100 * sizeof *sent) == 0);
}

int main(void)
{
    static struct objects global;
    static int released;
    start();
    struct objects *heap = must(shmem_calloc(1, sizeof *heap));

    if (me == npes - 1) {
        dawdle(10000); /* Lets the others leave the library. */
        for (int pe = 0; pe < me; pe++) {
            operate_on(&global, pe);
            operate_on(heap, pe);
        }
        for (int pe = 0; pe < me; pe++)
            shmem_int_atomic_set(&released, 1, pe);
    } else {
        while (!__atomic_load_n(&released, __ATOMIC_ACQUIRE))
            continue;
        CHECK(global.counter == 6 && heap->counter == 6);
    }
    return finish();
}
