/* The active messages of shmemx.h. The argument names a mistake to make, if any. */
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), shmem_global_exit(3)))

enum { SQUARE, SQUARED, RELAY, REQUESTS = 5000 };

static long served, sum, relays;

static void square(shmemx_am_token_t token, void *payload, size_t bytes, void *context) {
    long *const number = payload;
    CHECK(bytes == sizeof *number && shmemx_am_source(token) == (shmem_my_pe() + shmem_n_pes() - 1) % shmem_n_pes());
    CHECK(*number == __atomic_fetch_add((long *)context, 1, __ATOMIC_RELAXED) % REQUESTS);
    *number *= *number;
    shmemx_am_reply(token, SQUARED, number, bytes);
}

static void squared(shmemx_am_token_t token, void *payload, size_t bytes, void *context) {
    (void)token, (void)bytes;
    *(long *)context += *(long *)payload;
}

static void relay(shmemx_am_token_t token, void *payload, size_t bytes, void *context) {
    (void)payload, (void)bytes, (void)context;
    relays++;
    shmemx_am_reply(token, SQUARED, &relays, sizeof relays);
}

static void ask_for_squares(void) {
    sum = 0;
    for (long i = 0; i < REQUESTS; i++)
        shmemx_am_request(SQUARE, &i, sizeof i, (shmem_my_pe() + 1) % shmem_n_pes());
    shmemx_am_quiet();
    CHECK(sum == (REQUESTS - 1L) * REQUESTS * (2 * REQUESTS - 1) / 6);
}

int main(int argc, char **argv) {
    const char *const mistake = argc > 1 ? argv[1] : "";
    shmemx_am_register(SQUARE, square, &served);
    shmemx_am_register(SQUARED, squared, &sum);
    shmemx_am_register(!strcmp(mistake, "twice") ? SQUARE : RELAY, relay, NULL);
    shmem_init();
    const int me = shmem_my_pe();
    if (*mistake && me == 0)
        shmemx_am_request(!strcmp(mistake, "range") ? SHMEMX_AM_HANDLERS : 9, NULL, 0, 1);
    ask_for_squares();
    shmem_barrier_all();
    CHECK(served == REQUESTS && !shmemx_am_poll());
    shmem_finalize();

    /* Handlers outlast a finalization. All PEs but one then wait for longer than it takes to find a
     * deadlock, asleep in a barrier, and are woken to answer. */
    shmem_init();
    for (int i = 0; me == 0 && i < 8; i++) {
        nanosleep(&(struct timespec){0, 100000000}, NULL);
        const long before = sum; /* The request itself may run the reply's handler. */
        shmemx_am_request(RELAY, NULL, 0, shmem_n_pes() - 1);
        while (sum == before)
            shmemx_am_poll();
    }
    shmem_barrier_all();

    /* PE 1 makes no call until its progress thread has served all of PE 0's requests. */
    if (me == 1) {
        shmemx_am_start_progress_thread();
        while (__atomic_load_n(&served, __ATOMIC_RELAXED) != 2 * REQUESTS)
            nanosleep(&(struct timespec){0, 1000000}, NULL);
    }
    if (me == 0) {
        ask_for_squares();
        puts("done");
    }
    shmem_finalize();
}
