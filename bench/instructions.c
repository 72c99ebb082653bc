/* instructions NAME...: calls each function count_NAME, which makes one call of the library, many
 * times on PE 0. `cargo xtask instructions` has callgrind count each time, and takes the least. */
#include <shmem.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { TIMES = 24, WORDS = 8 };

static long lock, arrivals, word, source[WORDS], sum;

/* The attributes keep each function whole, and its arguments unknown to the compiler. */
#define OPERATIONS(X)                                                                              \
    X(put, shmem_long_p(dest, 1, pe))                                                              \
    X(get, word = shmem_long_g(dest, pe))                                                          \
    X(get_static, word = shmem_long_g(source, pe))                                                 \
    X(nbi_get, shmem_long_get_nbi(&word, dest, 1, pe))                                             \
    X(set, shmem_long_atomic_set(dest, 1, pe))                                                     \
    X(add, shmem_long_atomic_add(dest, 1, pe))                                                     \
    X(fetch_add, word = shmem_long_atomic_fetch_add(dest, 1, pe))                                  \
    X(put_64, shmem_long_put(dest, source, WORDS, pe))                                             \
    X(put_signal, shmem_long_put_signal(dest, source, 1, (uint64_t *)dest + 1, 1, SHMEM_SIGNAL_SET, pe)) \
    X(fence, shmem_fence())                                                                        \
    X(quiet, shmem_quiet())                                                                        \
    X(wait, shmem_long_wait_until(dest, SHMEM_CMP_GE, 0))                                          \
    X(lock, shmem_set_lock(&lock); shmem_clear_lock(&lock))                                        \
    X(barrier, shmem_barrier_all())                                                                \
    X(reduce, shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, dest, 1))

#define DEFINE(name, call)                                                                         \
    __attribute__((noipa)) static void count_##name(long *dest, int pe) {                          \
        (void)dest, (void)pe;                                                                      \
        call;                                                                                      \
    }
OPERATIONS(DEFINE)

#define LIST(name, call) {#name, count_##name},
static const struct operation {
    const char *name;
    void (*count)(long *, int);
} operations[] = {OPERATIONS(LIST){NULL, NULL}};

/* PE 0 comes last to a collective, so that it does not wait. */
static void let_the_other_go_first(long round) {
    if (shmem_my_pe() == 1) {
        shmem_long_atomic_set(&arrivals, round, 0);
    } else {
        shmem_long_wait_until(&arrivals, SHMEM_CMP_EQ, round);
        usleep(1000);
    }
}

/* The first put to an idle node leaves at once. The second starts a pack for the next to join. */
static void open_a_pack(long *dest) {
    for (int i = 0; i < 2; i++) shmem_long_p(dest + i, 1, 1);
}

int main(int argc, char **argv) {
    shmem_init();
    long *dest = shmem_calloc(WORDS, sizeof *dest), round = 0;
    for (int i = 1; i < argc; i++) {
        const struct operation *operation = operations;
        while (operation->name && strcmp(operation->name, argv[i]) != 0) operation++;
        if (!operation->name) {
            fprintf(stderr, "instructions: there is no operation %s\n", argv[i]);
            shmem_global_exit(2);
        }
        const int is_collective = operation->count == count_barrier || operation->count == count_reduce;
        for (int time = 0; time < TIMES; time++) {
            if (is_collective) let_the_other_go_first(++round);
            if (!shmem_ptr(dest, 1)) open_a_pack(dest);
            if (is_collective || shmem_my_pe() == 0) operation->count(dest, 1);
        }
        shmem_barrier_all();
    }
    shmem_finalize();
    return 0;
}
