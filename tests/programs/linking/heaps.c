/* Checks which of the inline tables lead to each PE's heap, as it grows and shrinks.
 * With the argument "displaced", something else has the heap's usual address. */
#define _DEFAULT_SOURCE
#include <string.h>
#include <sys/mman.h>

#include "symmetric.h"

enum { BIG = 8 << 20 };

static int is_displaced;

static void check_reach(const char *object, size_t bytes, int is_allocated, const char *name) {
    for (int pe = -1; pe <= shmem_n_pes(); pe++) {
        int is_pe = pe >= 0 && pe < shmem_n_pes();
        void *wanted = is_pe && is_allocated ? shmem_ptr(object, pe) : NULL;
        void *found = NULL, *found_first = NULL;
        farside_reach(SHMEM_CTX_DEFAULT, object, bytes, pe, &found);
        expect(found == wanted, name, "the tables agree with shmem_ptr");
        farside_reach_heap(object, bytes, (uint32_t)pe, &found_first);
        expect(found_first == (is_displaced || pe >= FARSIDE_FAST_PATH_PES ? NULL : wanted), name,
               "the heaps' table has its share");
    }
}

int main(int argc, char **argv) {
    char *usual = (char *)FARSIDE_FAST_PATH_HEAP;
    is_displaced = argc > 1 && strcmp(argv[1], "displaced") == 0;
    if (is_displaced && mmap(usual, BIG, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != usual)
        return perror("mmap"), 1;
    shmem_init();
    check_reach(usual, 1, 0, "an empty heap");

    long *word = shmem_calloc(1, sizeof *word);
    char *big = shmem_malloc(BIG);
    check_reach(big + BIG - 1, 1, 1, "a block's last byte");
    check_reach(big, 2 * BIG, 0, "more than the heap");
    check_reach(usual - 1, 1, 0, "the byte before the heap");
    if (is_displaced) check_reach(usual, 1, 0, "what has the heap's address");
    shmem_free(big);
    check_reach(big + BIG - 1, 1, 0, "a freed byte");
    check_reach((char *)word, sizeof *word, 1, "a word");
    /* A constant, which must draw no warning about the table's bounds. */
    if (shmem_n_pes() > FARSIDE_FAST_PATH_PES)
        expect(shmem_long_g(word, FARSIDE_FAST_PATH_PES) == 0, "a word", "a later PE's is read");
    if (shmem_team_n_pes(SHMEM_TEAM_SHARED) == shmem_n_pes()) check_symmetric(word, 0, "a word");

    int me = shmem_my_pe();
    shmem_finalize();
    void *found;
    if (farside_reach(SHMEM_CTX_DEFAULT, word, sizeof *word, me, &found)) return 2;
    if (me == 0) puts("symmetric");
    return 0;
}
