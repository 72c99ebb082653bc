/* promises CASE: what the standard promises must still hold while operations are held back. */
#include "conformance/check.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MANY = 64 };
static long words[MANY], flag;

static void send_many(int pe)
{
    for (int i = 0; i < MANY; i++)
        shmem_long_atomic_set(&words[i], i + 1, pe);
}

static void await_many(void)
{
    for (int i = 0; i < MANY; i++)
        while (__atomic_load_n(&words[i], __ATOMIC_ACQUIRE) != i + 1)
            dawdle(100);
}

/* Nobody calls the library until everything has come. */
static void progress(void)
{
    send_many(right);
    await_many();
}

static void sender_exits(void)
{
    if (me == 0)
        send_many(1);
    else
        await_many();
    exit(passed());
}

static void *send_and_end(void *unused)
{
    send_many(right);
    return unused;
}

/* A barrier completes what a thread that is gone has started. */
static void thread_ends(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, send_and_end, NULL) == 0 && pthread_join(thread, NULL) == 0);
    shmem_barrier_all();
    for (int i = 0; i < MANY; i++)
        CHECK(words[i] == i + 1);
}

/* The child must not deliver a second copy. */
static void forks(void)
{
    for (int i = 0; i < MANY; i++)
        shmem_long_atomic_inc(&flag, right);
    int status, child = fork();
    if (child == 0)
        exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    shmem_barrier_all();
    CHECK(flag == MANY);
}

static void fence_orders_stores(void)
{
    for (long turn = 1; turn <= MANY; turn++) {
        if (me == 0) {
            shmem_long_p(words, turn, 1);
            shmem_fence();
            __atomic_store_n((long *)shmem_ptr(&flag, 1), turn, __ATOMIC_RELEASE);
        } else {
            shmem_long_wait_until(&flag, SHMEM_CMP_EQ, turn);
            CHECK(words[0] == turn);
        }
        shmem_barrier_all();
    }
}

/* Half a gigabyte of puts and many small ones, with no quiet. */
static void bounded(void)
{
    enum { BYTES = 1 << 20 };
    static char source[BYTES], dest[BYTES];
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    for (int i = 0; i < 512; i++)
        shmem_putmem(dest, source, BYTES, right);
    for (int i = 0; i < 100000; i++)
        shmem_long_atomic_inc(&flag, right);
    getrusage(RUSAGE_SELF, &after);
    shmem_barrier_all();
    CHECK(flag == 100000 && after.ru_maxrss - before.ru_maxrss < 40 << 10);
}

/* Prints which puts arrive during their call. */
static void choices(void)
{
    for (int i = 0; i < MANY; i++) {
        shmem_long_p(&words[i], 1, me);
        putchar('0' + (int)__atomic_load_n(&words[i], __ATOMIC_RELAXED));
    }
    putchar('\n');
}

static void deadlock(void)
{
    send_many(right);
    shmem_long_wait_until(&flag, SHMEM_CMP_NE, 0);
}

static void mistake(void)
{
    long private;
    shmem_long_p(&private, 1, right);
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(progress), CASE(sender_exits), CASE(thread_ends), CASE(forks), CASE(fence_orders_stores),
    CASE(bounded), CASE(choices), CASE(deadlock), CASE(mistake),
};

int main(int argc, char **argv)
{
    int provided;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    find_neighbours();
    CHECK(argc == 2);
    EACH (one, cases)
        if (strcmp(one->name, argv[1]) == 0)
            return one->run(), finish();
    return 2;
}
