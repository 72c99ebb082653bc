/* cleanups SCENARIO: what a resilient body pushes runs before the repair. */
#include "common.h"

#include <pthread.h>
#include <stdatomic.h>

enum { DEATHS = 8, WRITERS = 3 };

static char trail[64];
static long tally, generation, never;

static void mark(void *letter) { strcat(trail, letter); }

static void die_once(void) {
    shmem_barrier_all();
    if (shmem_my_pe() == 1 && shmemx_pe_my_incarnation() == 1) raise(SIGKILL);
    shmem_barrier_all();
}

/* Each of these calls would take the thread out of the body. */
static void communicate(void *letter) {
    CHECK(shmemx_error != 0);
    shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
    shmemx_cleanup_push(mark, "n");
    shmem_long_atomic_add(&tally, 1, 0);
    shmem_quiet();
    shmemx_cleanup_pop(1);
    /* The other PEs meet fewer times than this one. */
    for (int i = 0; i < 3 && shmem_my_pe() == 0; i++) CHECK(shmemx_ft_barrier_all() == 1);
    mark(letter);
}

static void push_and_die(void *attempts) {
    const int is_first = ++*(int *)attempts == 1 && shmemx_pe_my_incarnation() == 1;
    char on_the_stack[] = "a";
    CHECK(shmem_long_g(&tally, 0) == 0);
    shmemx_cleanup_push(mark, on_the_stack);
    shmemx_cleanup_push(mark, "x");
    shmemx_cleanup_pop(0);
    shmemx_cleanup_push(is_first ? communicate : mark, "b");
    die_once();
    shmemx_cleanup_pop(0), shmemx_cleanup_pop(1);
}

static void in_order(void) {
    int attempts = 0;
    shmemx_cleanup_push(mark, "o");
    CHECK(shmemx_run_resilient(push_and_die, &attempts) == 0);
    shmemx_cleanup_pop(1);
    CHECK(strcmp(trail, shmem_my_pe() == 1 ? "ao" : "nbaao") == 0);
}

struct crew {
    pthread_t threads[WRITERS];
    atomic_int should_stop;
};

/* It never looks at shmemx_error, and its last write and wait come long after the crash. */
static void *keep_writing(void *argument) {
    struct crew *crew = argument;
    for (int pe = 0; !crew->should_stop; pe = (pe + 1) % shmem_n_pes()) {
        shmem_long_atomic_inc(&tally, pe);
        usleep(50);
    }
    usleep(20 * 1000);
    shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
    for (int pe = 0; pe < shmem_n_pes(); pe++) shmem_long_atomic_inc(&tally, pe);
    return NULL;
}

static void dismiss(void *argument) {
    struct crew *crew = argument;
    crew->should_stop = 1;
    for (int i = 0; i < WRITERS; i++) CHECK(pthread_join(crew->threads[i], NULL) == 0);
}

static void die_among_writers(void *unused) {
    (void)unused;
    CHECK(tally == 0);
    /* A checkpoint of something new keeps the job from being given up. */
    generation++;
    shmemx_checkpoint();
    if (generation > DEATHS) return;
    struct crew crew = {.should_stop = 0};
    for (int i = 0; i < WRITERS; i++) CHECK(pthread_create(&crew.threads[i], NULL, keep_writing, &crew) == 0);
    shmemx_cleanup_push(dismiss, &crew);
    shmem_barrier_all();
    if (shmem_my_pe() == 1) raise(SIGKILL);
    shmem_barrier_all();
    CHECK(!"the crash ends the body");
}

static void stops_threads(void) {
    shmemx_protect("generation", &generation, sizeof generation);
    CHECK(shmemx_run_resilient(die_among_writers, NULL) == 0);
    CHECK(tally == 0 && generation == DEATHS + 1);
}

static void pop(void *unused) {
    (void)unused;
    if (shmem_my_pe() == 0) shmemx_cleanup_pop(1);
}

static void push(void *unused) {
    if (shmem_my_pe() == 0) shmemx_cleanup_push(pop, unused);
}

static void shrink(void *unused) {
    (void)unused;
    if (shmem_my_pe() == 0) shmemx_ftshrink();
}

static void repairs_in_the_body(void) { shmemx_run_resilient(shrink, NULL); }
static void pops_nothing(void) { pop(NULL); }
static void pops_from_the_body(void) { push(NULL), shmemx_run_resilient(pop, NULL); }
static void pops_from_a_cleanup(void) { push(NULL), push(NULL), pop(NULL); }
static void forgets_to_pop(void) { shmemx_run_resilient(push, NULL); }

static void pushes_null(void) {
    if (shmem_my_pe() == 0) shmemx_cleanup_push(NULL, NULL);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        {"in_order", in_order},
        {"stops_threads", stops_threads},
        {"repairs_in_the_body", repairs_in_the_body},
        {"pops_nothing", pops_nothing},
        {"pops_from_the_body", pops_from_the_body},
        {"pops_from_a_cleanup", pops_from_a_cleanup},
        {"forgets_to_pop", forgets_to_pop},
        {"pushes_null", pushes_null},
    };
    int provided;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    CHECK(argc == 2);
    shmemx_protect("tally", &tally, sizeof tally);
    return run_scenario(scenarios, argv[1]);
}
