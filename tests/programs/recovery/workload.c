/* workload STEPS MICROSECONDS [REMARK]: a resilient run that uses every kind of call, and pauses so
 * long at each step. Its printed digest depends on every value that any PE has seen, but not on the
 * pause. PE 0 makes the remark after each checkpoint. PE 1 dies once, at the step $FATAL_STEP. */
#include "common.h"

#include <stdint.h>

enum { WORDS = 8192, STEPS_PER_CHECKPOINT = 5 };

static int me, npes;
static long steps, pause_time, lock;
static uint64_t *field, *inbox, *digests;
static double *terms, *sums;

static struct {
    long step;
    uint64_t digest, counter, guarded, signal, *block;
    shmem_team_t half;
} state;

static void absorb(uint64_t value) {
    state.digest = (state.digest ^ value) * 0x9e3779b97f4a7c15u;
    state.digest ^= state.digest >> 29;
}

static void absorb_all(const void *values, size_t words) {
    for (size_t i = 0; i < words; i++) {
        uint64_t value;
        memcpy(&value, (const char *)values + 8 * i, 8);
        absorb(value);
    }
}

static void transfer(size_t words) {
    const int right = (me + 1) % npes;
    for (size_t i = 0; i < words; i++) field[i] += state.digest + i;
    shmem_uint64_put_signal(inbox, field, words, &state.signal, 1, SHMEM_SIGNAL_ADD, right);
    shmem_signal_wait_until(&state.signal, SHMEM_CMP_GT, (uint64_t)state.step);
    absorb_all(inbox, words);
    for (int pe = 0; pe < npes; pe++) shmem_uint64_atomic_add(&state.counter, state.digest, pe);
    shmem_set_lock(&lock);
    shmem_uint64_p(&state.guarded, shmem_uint64_g(&state.guarded, 0) + state.digest, 0);
    shmem_clear_lock(&lock);
    shmem_barrier_all();
    uint64_t fetched[WORDS];
    shmem_uint64_get_nbi(fetched, field, words, (me + 2) % npes);
    absorb(state.counter), absorb(state.guarded);
    shmem_quiet();
    absorb_all(fetched, words);
}

static void combine(size_t words) {
    /* Terms of very different sizes make the sum depend on its order. */
    for (size_t i = 0; i < words; i++)
        terms[i] = (double)(int64_t)field[i] / (double)(1ul << (field[i] >> 8) % 60);
    shmem_double_sum_reduce(SHMEM_TEAM_WORLD, sums, terms, words);
    absorb_all(sums, words);
    shmem_uint64_broadcast(SHMEM_TEAM_WORLD, inbox, field, words, (int)(state.step % npes));
    absorb_all(inbox, words);
    shmem_sync_all();
    shmem_uint64_alltoall(SHMEM_TEAM_WORLD, inbox, field, words / npes);
    absorb_all(inbox, words / npes * npes);
}

static void reorganize(void) {
    if (state.step % 3 == 0) {
        shmem_team_t other;
        shmem_team_destroy(state.half);
        shmem_team_split_2d(SHMEM_TEAM_WORLD, 1 + (int)(state.step % 2), NULL, 0, &other, NULL, 0, &state.half);
        shmem_team_destroy(other);
    }
    uint64_t *temporary = shmem_calloc(1 + (size_t)state.step % 700, 8);
    state.block = shmem_realloc(state.block, 8 + (size_t)state.step * 37 % 5000);
    *temporary += state.digest;
    shmem_uint64_xor_reduce(state.half, state.block, temporary, 1);
    absorb(*state.block);
    shmem_free(temporary);
}

static void die_if_due(void) {
    const char *step = getenv("FATAL_STEP");
    if (step && state.step == atol(step) && me == 1 && shmemx_pe_my_incarnation() == 1) raise(SIGKILL);
}

static void body(void *remark) {
    while (state.step < steps) {
        const size_t words = state.step % 4 ? 16 : WORDS;
        transfer(words), die_if_due(), combine(words), reorganize();
        usleep((useconds_t)pause_time);
        if (++state.step % STEPS_PER_CHECKPOINT != 0) continue;
        shmemx_checkpoint();
        if (remark && me == 0) fprintf(stderr, "%s\n", (const char *)remark);
    }
    shmem_uint64_fcollect(SHMEM_TEAM_WORLD, digests, &state.digest, 1);
}

int main(int argc, char **argv) {
    shmem_init();
    CHECK(argc >= 3);
    me = shmem_my_pe(), npes = shmem_n_pes();
    steps = atol(argv[1]), pause_time = atol(argv[2]);
    field = shmem_calloc(WORDS, 8), inbox = shmem_malloc(WORDS * 8), digests = shmem_malloc(npes * 8);
    terms = shmem_malloc(WORDS * 8), sums = shmem_malloc(WORDS * 8);
    state.digest = (uint64_t)me;
    shmemx_protect("state", &state, sizeof state);
    shmemx_protect("field", field, WORDS * 8);
    shmemx_run_resilient(body, argv[3]);
    state.digest = 0;
    absorb_all(digests, (size_t)npes);
    printf("%016lx\n", (unsigned long)state.digest);
    shmem_finalize();
    return 0;
}
