/* Random access (GUPS): every PE XORs random values into random words of a table that is spread
 * over all PEs, with one atomic operation for each. No update may be lost. */
#include "app.h"

static unsigned long *table, *expected;
static long words, updates;

static uint64_t update_of(int repeat, int pe, long i) {
    return random_at(((uint64_t)repeat * npes + pe) * updates + i);
}
static int owner_of(uint64_t update) { return (int)((update >> 32) * npes >> 32); }

static void run(int repeat) {
    for (long i = 0; i < updates; i++) {
        uint64_t update = update_of(repeat, me, i);
        shmem_ulong_atomic_xor(&table[update & (words - 1)], update, owner_of(update));
    }
}

/* Each PE replays everyone's updates on a private table. */
static void check(int repeat) {
    for (int pe = 0; pe < npes; pe++)
        for (long i = 0; i < updates; i++) {
            uint64_t update = update_of(repeat, pe, i);
            if (owner_of(update) == me) expected[update & (words - 1)] ^= update;
        }
    expect(memcmp(table, expected, words * sizeof *table) == 0, "the table is wrong");
}

int main(int argc, char **argv) {
    start_app("gups", "[LOG2_WORDS_A_PE [UPDATES_A_PE]]");
    words = 1L << argument(argc, argv, 1, 22, 32);
    updates = argument(argc, argv, 2, 1L << 20, 1L << 36);
    table = symmetric_array(words, sizeof *table);
    expected = private_array(words, sizeof *expected);
    for (long i = 0; i < words; i++) table[i] = expected[i] = me * words + i;
    measure_app(run, check);
    return 0;
}
