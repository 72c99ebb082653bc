/* Counts the k-mers of a genome in a hash table that is spread over all PEs, with active messages.
 *
 *     oshrun -n 4 examples/kmers.c [BASES]
 *
 * Each PE reads its share of the genome, and sends every k-mer to the PE that owns it. The owner's
 * handler needs no lock, since handlers run one at a time. The PEs then look some k-mers up, and
 * compare the answers with a search of the whole genome. */
#include <shmemx.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { K = 8, KMERS = 1 << 2 * K, LOOKUPS = 20 };
enum { INSERT, LOOK_UP, ANSWER };

struct entry {
    uint32_t kmer, count;
};

struct table {
    struct entry *entries;
    size_t size;
};

static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15;
    return (x ^ x >> 29) * 0xbf58476d1ce4e5b9 >> 32;
}

/* The genome is made up, with two bits for each base. */
static uint32_t kmer_at(long position) {
    uint32_t kmer = 0;
    for (int i = 0; i < K; i++)
        kmer = kmer << 2 | (mix((uint64_t)(position + i)) & 3);
    return kmer;
}

static int owner(uint32_t kmer) { return (int)(kmer % (uint32_t)shmem_n_pes()); }

/* The k-mer's entry, or the free one where it belongs. */
static struct entry *find(const struct table *table, uint32_t kmer) {
    size_t slot = mix(kmer) % table->size;
    while (table->entries[slot].count != 0 && table->entries[slot].kmer != kmer)
        slot = (slot + 1) % table->size;
    return &table->entries[slot];
}

static void insert(shmemx_am_token_t token, void *kmer, size_t bytes, void *table) {
    (void)token, (void)bytes;
    struct entry *const entry = find(table, *(uint32_t *)kmer);
    *entry = (struct entry){*(uint32_t *)kmer, entry->count + 1};
}

static void look_up(shmemx_am_token_t token, void *kmer, size_t bytes, void *table) {
    (void)bytes;
    shmemx_am_reply(token, ANSWER, &find(table, *(uint32_t *)kmer)->count, sizeof(uint32_t));
}

static void answer(shmemx_am_token_t token, void *count, size_t bytes, void *total) {
    (void)token, (void)bytes;
    *(long *)total += *(uint32_t *)count;
}

int main(int argc, char **argv) {
    shmem_init();
    const int me = shmem_my_pe(), pes = shmem_n_pes();
    char *end = "";
    const long bases = argc > 1 ? strtol(argv[1], &end, 10) : 1000000, positions = bases - K + 1;
    if (argc > 2 || *end != '\0' || bases < K || bases > 1000000000) {
        if (me == 0)
            fprintf(stderr, "usage: kmers [BASES], with %d to 1000000000 bases\n", K);
        shmem_finalize();
        return 2;
    }

    /* Twice as many entries as this PE can own k-mers. */
    struct table table = {.size = 2 * (KMERS / (size_t)pes + 1)};
    table.entries = shmem_calloc(table.size, sizeof *table.entries);
    long answered = 0;
    shmemx_am_register(INSERT, insert, &table);
    shmemx_am_register(LOOK_UP, look_up, &table);
    shmemx_am_register(ANSWER, answer, &answered);
    shmem_barrier_all();

    for (long position = me; position < positions; position += pes) {
        const uint32_t kmer = kmer_at(position);
        shmemx_am_request(INSERT, &kmer, sizeof kmer, owner(kmer));
    }
    shmemx_am_quiet();
    shmem_barrier_all();

    uint32_t wanted[LOOKUPS];
    for (int i = 0; i < LOOKUPS; i++) {
        wanted[i] = kmer_at((me * LOOKUPS + i) % positions);
        shmemx_am_request(LOOK_UP, &wanted[i], sizeof *wanted, owner(wanted[i]));
    }
    shmemx_am_quiet();
    shmem_barrier_all();

    long found = 0;
    for (long position = 0; position < positions; position++) {
        const uint32_t kmer = kmer_at(position);
        for (int i = 0; i < LOOKUPS; i++)
            found += kmer == wanted[i];
    }
    static long counted, distinct, wrong;
    for (size_t slot = 0; slot < table.size; slot++) {
        counted += table.entries[slot].count;
        distinct += table.entries[slot].count != 0;
    }
    wrong = found != answered;
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &counted, &counted, 1);
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &distinct, &distinct, 1);
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &wrong, &wrong, 1);
    const int is_correct = wrong == 0 && counted == positions;
    if (me == 0)
        printf("%ld %d-mers, %ld distinct: %s\n", counted, K, distinct, is_correct ? "correct" : "WRONG");
    shmem_finalize();
    return !is_correct;
}
