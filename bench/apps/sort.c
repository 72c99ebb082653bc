/* A bucket sort of uniform random integers. Each PE groups its keys by bucket, reserves room on each
 * bucket's PE with a fetching add, puts the group there, and then sorts what it got by counting. */
#include "app.h"

/* How many different keys a bucket covers. Their counters fit the second-level cache. */
enum { WIDTH = 1 << 16 };

static int *keys, *grouped, *received, *sorted, *counts;
static long count, room, *ends, arrived;

static int key_of(int repeat, int pe, long i) {
    uint64_t random = random_at(((uint64_t)repeat * npes + pe) * count + i);
    return (int)((random >> 32) * npes * WIDTH >> 32);
}

static void prepare(int repeat) {
    for (long i = 0; i < count; i++) keys[i] = key_of(repeat, me, i);
    arrived = 0;
}

/* Leaves bucket b in grouped[ends[b - 1]] to grouped[ends[b] - 1]. */
static void group_by_bucket(void) {
    memset(ends, 0, (npes + 1) * sizeof *ends);
    for (long i = 0; i < count; i++) ends[keys[i] / WIDTH + 1]++;
    for (int pe = 0; pe < npes; pe++) ends[pe + 1] += ends[pe];
    for (long i = 0; i < count; i++) grouped[ends[keys[i] / WIDTH]++] = keys[i];
}

static void exchange(void) {
    for (int step = 1; step <= npes; step++) {
        int pe = (me + step) % npes;
        long first = pe == 0 ? 0 : ends[pe - 1], length = ends[pe] - first;
        long at = shmem_long_atomic_fetch_add(&arrived, length, pe);
        expect(at + length <= room, "a bucket overflowed");
        shmem_int_put_nbi(&received[at], &grouped[first], length, pe);
    }
    shmem_barrier_all();
}

static void sort_bucket(void) {
    memset(counts, 0, (WIDTH + 1) * sizeof *counts);
    for (long i = 0; i < arrived; i++) counts[received[i] % WIDTH + 1]++;
    for (int key = 0; key < WIDTH; key++) counts[key + 1] += counts[key];
    for (long i = 0; i < arrived; i++) sorted[counts[received[i] % WIDTH]++] = received[i];
}

static void run(int repeat) {
    (void)repeat;
    group_by_bucket();
    exchange();
    sort_bucket();
}

/* The keys are in order, and each occurs as often as in a replay of everyone's input. */
static void check(int repeat) {
    memset(counts, 0, WIDTH * sizeof *counts);
    for (int pe = 0; pe < npes; pe++)
        for (long i = 0; i < count; i++) {
            int key = key_of(repeat, pe, i);
            if (key / WIDTH == me) counts[key % WIDTH]++;
        }
    long at = 0;
    for (int key = 0; key < WIDTH; key++)
        for (int copy = 0; copy < counts[key]; copy++)
            expect(at < arrived && sorted[at++] == me * WIDTH + key, "the keys are wrong");
    expect(at == arrived, "there are too many keys");
    prepare(repeat + 1);
}

int main(int argc, char **argv) {
    start_app("sort", "[KEYS_A_PE]");
    expect(npes <= INT32_MAX / WIDTH, "there are too many PEs for 32-bit keys");
    count = argument(argc, argv, 1, 1L << 21, 1L << 30);
    room = count + count / 8 + 1024;
    keys = private_array(count, sizeof *keys);
    grouped = private_array(count, sizeof *grouped);
    sorted = private_array(room, sizeof *sorted);
    counts = private_array(WIDTH + 1, sizeof *counts);
    ends = private_array(npes + 1, sizeof *ends);
    received = symmetric_array(room, sizeof *received);
    prepare(0);
    measure_app(run, check);
    return 0;
}
