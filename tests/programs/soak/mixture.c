/* mixture FOLDER: a resilient run of threads, teams, allocation, active messages, locks and
 * collectives, which checks every answer against a formula. After each checkpoint, a PE describes
 * itself in FOLDER/PE. The run ends once FOLDER/stop exists. */
#include "recovery/common.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

enum { THREADS = 2, WORDS = 16384, MESSAGE_WORDS = 1024, STEPS_PER_CHECKPOINT = 4, KEPT = 3 };
enum { QUESTION, ANSWER };

static int me, npes;
static long lock;
static uint64_t *inbox, *field;

static struct {
    uint64_t step, increments, guarded, answers, signal;
    /* These outlive their step, and so checkpoints and repairs. */
    uint64_t *blocks[KEPT];
    shmem_team_t row;
    int columns;
} state;

static uint64_t formula(uint64_t step, int pe, size_t index) {
    const uint64_t mixed = (step << 32 ^ (uint64_t)pe << 24 ^ index) * 0x9e3779b97f4a7c15u;
    return mixed ^ mixed >> 29;
}

/* The same on every PE, from 1 to `most`, and more often small than large. */
static size_t amount(size_t purpose, size_t most) {
    const uint64_t dice = formula(state.step, 0xff, purpose);
    return 1 + (dice >> 8) % most / (1u << dice % 8);
}

static void fill(uint64_t *words, size_t count, uint64_t step, int pe) {
    for (size_t i = 0; i < count; i++) words[i] = formula(step, pe, i);
}

static int holds(const uint64_t *words, size_t count, uint64_t step, int pe) {
    for (size_t i = 0; i < count; i++)
        if (words[i] != formula(step, pe, i)) return 0;
    return 1;
}

static int after(int distance) { return (me + distance) % npes; }
static int before(int distance) { return (me + npes - distance % npes) % npes; }

/* A dead PE answers nothing, and the call that asked it may return before the body is left. */
static int is_anyone_dead(void) {
    for (int pe = 0; pe < npes; pe++)
        if (shmemx_pe_crashed(pe)) return 1;
    return 0;
}

static struct worker {
    pthread_t thread;
    shmem_ctx_t context;
    int distance;
    size_t words;
    uint64_t *inbox, fetched[WORDS];
} workers[THREADS];

static void *work(void *argument) {
    struct worker *worker = argument;
    const int peer = after(worker->distance);
    shmem_ctx_uint64_put_nbi(worker->context, worker->inbox, field, worker->words, peer);
    shmem_ctx_uint64_get_nbi(worker->context, worker->fetched, field, worker->words, peer);
    for (int pe = 0; pe < npes; pe++) shmem_ctx_uint64_atomic_inc(worker->context, &state.increments, pe);
    shmem_ctx_quiet(worker->context);
    return NULL;
}

/* This thread makes no call while the others run, since a crash would make it leave the body. */
static void use_threads(void) {
    fill(field, WORDS, state.step, me);
    for (int i = 0; i < THREADS; i++) {
        CHECK(shmem_ctx_create(0, &workers[i].context) == 0);
        workers[i].distance = 1 + i, workers[i].words = amount(i, WORDS), workers[i].inbox = inbox + i * WORDS;
    }
    shmem_barrier_all();
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    for (int i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
    shmem_barrier_all();
    for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
        CHECK(holds(worker->inbox, worker->words, state.step, before(worker->distance)));
        CHECK(holds(worker->fetched, worker->words, state.step, after(worker->distance)) || is_anyone_dead());
        shmem_ctx_destroy(worker->context);
    }
    CHECK(state.increments == (state.step + 1) * THREADS * npes);
}

/* A thread that keeps writing and reading a word of each PE while the first makes its other calls.
 * It may outlast a repair, whose rollback undoes a write, so the first thread judges what it saw. */
static struct {
    pthread_t thread;
    uint64_t *words;
    int is_running;
    atomic_int should_stop, mismatches;
} streamer;

static void *stream(void *unused) {
    for (uint64_t value = 1; !streamer.should_stop || value <= (uint64_t)npes; value++) {
        const int pe = (int)(value % npes);
        shmem_uint64_p(&streamer.words[me], value, pe);
        shmem_fence();
        shmem_uint64_atomic_add(&streamer.words[me], value, pe);
        shmem_quiet();
        streamer.mismatches += shmem_uint64_g(&streamer.words[me], pe) != 2 * value;
    }
    return unused;
}

static void start_streamer(void) {
    streamer.should_stop = 0;
    streamer.mismatches = 0;
    streamer.is_running = 1;
    CHECK(pthread_create(&streamer.thread, NULL, stream, NULL) == 0);
}

static void stop_streamer(void) {
    streamer.should_stop = 1;
    if (streamer.is_running) pthread_join(streamer.thread, NULL);
    streamer.is_running = 0;
}

static void on_question(shmemx_am_token_t token, void *payload, size_t bytes, void *unused) {
    (void)unused;
    CHECK(holds(payload, bytes / 8, state.step, shmemx_am_source(token)));
    const uint64_t answer = bytes + me;
    shmemx_am_reply(token, ANSWER, &answer, sizeof answer);
}

static void on_answer(shmemx_am_token_t token, void *payload, size_t bytes, void *unused) {
    (void)token, (void)bytes, (void)unused;
    state.answers += *(uint64_t *)payload;
}

static void use_messages(void) {
    const size_t bytes = 8 * amount(10, MESSAGE_WORDS);
    state.answers = 0;
    for (int pe = 0; pe < npes; pe++) shmemx_am_request(QUESTION, field, bytes, pe);
    shmemx_am_quiet();
    CHECK(state.answers == npes * bytes + npes * (npes - 1) / 2 || is_anyone_dead());
}

static void use_heap(void) {
    uint64_t **block = &state.blocks[state.step % KEPT];
    const size_t words = amount(11, WORDS);
    if (state.step % 2) {
        *block = shmem_realloc(*block, 8 * words);
    } else {
        shmem_free(*block);
        *block = shmem_malloc(8 * words);
    }
    CHECK(*block != NULL);
    shmem_uint64_put_signal(*block, field, words, &state.signal, 1, SHMEM_SIGNAL_ADD, after(1));
    shmem_signal_wait_until(&state.signal, SHMEM_CMP_EQ, state.step + 1);
    CHECK(holds(*block, words, state.step, before(1)));
}

static void use_teams(void) {
    if (state.step % 3 == 0) {
        shmem_team_t column;
        shmem_team_destroy(state.row);
        state.columns = 1 + (int)(state.step / 3 % npes);
        CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, state.columns, NULL, 0, &state.row, NULL, 0, &column) == 0);
        shmem_team_destroy(column);
    }
    const size_t words = amount(12, WORDS);
    const int first = me - me % state.columns;
    CHECK(shmem_uint64_sum_reduce(state.row, inbox, field, words) == 0);
    for (size_t i = 0; i < words; i++) {
        uint64_t sum = 0;
        for (int pe = first; pe < first + state.columns && pe < npes; pe++) sum += formula(state.step, pe, i);
        CHECK(inbox[i] == sum);
    }
}

static void use_lock(void) {
    shmem_set_lock(&lock);
    shmem_uint64_p(&state.guarded, shmem_uint64_g(&state.guarded, npes - 1) + 1, npes - 1);
    shmem_clear_lock(&lock);
    shmem_barrier_all();
    const uint64_t guarded = shmem_uint64_g(&state.guarded, npes - 1);
    CHECK(guarded == (state.step + 1) * npes || is_anyone_dead());
}

static void describe(const char *folder) {
    char draft[4096], path[4096];
    snprintf(draft, sizeof draft, "%s/%d.draft", folder, me);
    snprintf(path, sizeof path, "%s/%d", folder, me);
    const struct mallinfo2 heap = mallinfo2();
    FILE *file = fopen(draft, "w");
    CHECK(file != NULL);
    fprintf(file, "%d %d %lu %zu\n", getpid(), getppid(), (unsigned long)state.step, heap.uordblks + heap.hblkhd);
    CHECK(fclose(file) == 0 && rename(draft, path) == 0);
}

static int should_stop(const char *folder) {
    char path[4096];
    snprintf(path, sizeof path, "%s/stop", folder);
    return sum_over(SHMEM_TEAM_WORLD, access(path, F_OK) == 0) != 0;
}

static void body(void *folder) {
    stop_streamer();
    do {
        for (int i = 0; i < STEPS_PER_CHECKPOINT; i++, state.step++) {
            use_threads();
            start_streamer();
            use_messages(), use_heap(), use_teams(), use_lock();
            stop_streamer();
            CHECK(streamer.mismatches == 0 || is_anyone_dead());
        }
        shmemx_checkpoint();
        describe(folder);
    } while (!should_stop(folder));
}

/* Like an idle pool of OpenMP's, it outlives every repair. */
static void *rest(void *unused) {
    for (;;) pause();
    return unused;
}

int main(int argc, char **argv) {
    int provided;
    shmemx_am_register(QUESTION, on_question, NULL);
    shmemx_am_register(ANSWER, on_answer, NULL);
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    pthread_t idler;
    CHECK(argc == 2 && pthread_create(&idler, NULL, rest, NULL) == 0);
    me = shmem_my_pe(), npes = shmem_n_pes();
    inbox = shmem_malloc(THREADS * WORDS * 8), field = shmem_malloc(WORDS * 8);
    streamer.words = shmem_malloc(npes * 8);
    shmemx_protect("state", &state, sizeof state);
    shmemx_run_resilient(body, argv[1]);
    shmem_finalize();
    printf("PE %d passed\n", me);
    return 0;
}
