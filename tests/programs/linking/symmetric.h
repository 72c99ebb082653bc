/* Checks that a word is symmetric, by every route that a program has to it. */
#include <shmem.h>
#include <stdio.h>

/* The inline code's lookup, which shmem.h leaves out of an unoptimized build. */
#include <farside/direct.h>

static void expect(int holds, const char *name, const char *claim) {
    if (holds) return;
    fprintf(stderr, "PE %d: %s: untrue that %s\n", shmem_my_pe(), name, claim);
    shmem_global_exit(1);
}

static void check_symmetric(long *word, long initial, const char *name) {
    int me = shmem_my_pe(), npes = shmem_n_pes();
    int right = (me + 1) % npes, left = (me + npes - 1) % npes;
    expect(*word == initial, name, "it keeps its value");
    expect(shmem_long_g(word, right) == initial, name, "a get sees its first value");
    expect(shmem_addr_accessible(word, right), name, "it is accessible");
    shmem_barrier_all();

    shmem_long_p(word, 100 + me, right);
    shmem_barrier_all();
    expect(*word == 100 + left, name, "a put arrives");
    shmem_barrier_all();

    long *remote = (long *)shmem_ptr(word, right);
    expect(remote && *remote == 100 + me, name, "shmem_ptr leads to it");
    *remote = 200 + me;
    shmem_barrier_all();
    expect(*word == 200 + left, name, "a store through shmem_ptr arrives");
    shmem_barrier_all();

    void *inline_view = NULL;
    expect(farside_reach(SHMEM_CTX_DEFAULT, word, sizeof *word, right, &inline_view), name,
           "the inline table covers it");
    expect(*(long *)inline_view == 200 + me, name, "the inline table leads to it");
    expect(shmem_long_atomic_fetch_add(word, 1, right) == 200 + me, name, "an atomic sees it");
    shmem_barrier_all();
    expect(*word == 201 + left, name, "an atomic arrives");
    shmem_barrier_all();
}
