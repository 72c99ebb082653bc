/* luck CASE faulty|mended: PE 0 sends to PE 1, round after round. A faulty case lacks the call marked
 * MEND, and yet works where a put is a store. It exits with 3 if it sees a stale value. */
#include <shmem.h>
#include <stdio.h>
#include <string.h>

enum { ROUNDS = 96, WORDS = 64 };

static int me, is_mended, is_stale;
static long turn, data[WORDS], flag, lock, buffer[WORDS];
static uint64_t signal;
static shmem_ctx_t other;

#define MEND(call) (is_mended ? (call) : (void)0)

static void expect(long value) { is_stale |= value != turn; }

static void expect_data_after_flag(void) {
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, turn);
    expect(data[0]);
}

static void missing_fence(void) {
    if (me == 1) expect_data_after_flag();
    if (me != 0) return;
    shmem_long_p(data, turn, 1);
    MEND(shmem_fence());
    shmem_long_atomic_set(&flag, turn, 1);
}

/* A fence orders only what goes to one PE. */
static void fence_for_quiet(void) {
    if (me == 1) {
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, turn);
        expect(shmem_long_g(data, 2));
    } else if (me == 0) {
        shmem_long_p(data, turn, 2);
        shmem_fence();
        MEND(shmem_quiet());
        shmem_long_atomic_set(&flag, turn, 1);
    }
}

static void missing_quiet(void) {
    if (me != 0) return;
    shmem_long_p(data, turn, 1);
    MEND(shmem_quiet());
    expect(shmem_long_g(data, 1));
}

static void quiet_for_another_pe(void) {
    if (me != 0) return;
    shmem_long_atomic_inc(data + 1, 1);
    shmem_pe_quiet((int[]){2}, 1);
    MEND(shmem_pe_quiet((int[]){1}, 1));
    expect(shmem_long_atomic_fetch(data + 1, 1));
}

static void sync_for_barrier(void) {
    if (me == 0) shmem_long_iput(data, (long[]){turn, 0, turn}, 3, 2, 2, 1);
    shmem_sync_all();
    MEND(shmem_barrier_all());
    if (me == 1) expect(data[0]), expect(data[3]);
}

static void early_reuse(void) {
    if (me == 0) {
        buffer[0] = turn;
        shmem_long_put_signal_nbi(data, buffer, 1, &signal, 1, SHMEM_SIGNAL_ADD, 1);
        shmem_fence();
        MEND(shmem_quiet());
        buffer[0] = -1;
    }
    shmem_barrier_all();
    if (me == 1) expect(data[0]);
}

static void early_use(void) {
    data[0] = turn;
    shmem_barrier_all();
    shmem_long_get_nbi(buffer, data, 1, 1);
    MEND(shmem_quiet());
    expect(buffer[0]);
}

static void early_fetch(void) {
    if (me != 0) return;
    shmem_long_atomic_fetch_inc_nbi(buffer, data + 2, 1);
    MEND(shmem_quiet());
    expect(buffer[0] + 1);
}

static void wrong_context(void) {
    if (me == 0) shmem_ctx_long_p(other, data, turn, 1);
    MEND(shmem_ctx_quiet(other));
    shmem_barrier_all();
    if (me == 1) expect(data[0]);
}

static void unlock_of_another_context(void) {
    if (me == 0) shmem_set_lock(&lock);
    shmem_barrier_all();
    if (me == 0) {
        shmem_ctx_long_p(other, data, turn, 1);
        MEND(shmem_ctx_quiet(other));
    } else {
        shmem_set_lock(&lock);
        expect(shmem_long_g(data, 1));
    }
    shmem_clear_lock(&lock);
}

/* A signal speaks only for its own data. */
static void signal_for_fence(void) {
    if (me == 1) {
        shmem_signal_wait_until(&signal, SHMEM_CMP_EQ, (uint64_t)turn);
        expect(data[0]), expect(data[1]);
    } else if (me == 0) {
        shmem_long_p(data, turn, 1);
        MEND(shmem_fence());
        shmem_long_put_signal(data + 1, &turn, 1, &signal, 1, SHMEM_SIGNAL_ADD, 1);
    }
}

/* The end of a put says nothing of its start. */
static void last_element(void) {
    for (int i = 0; i < WORDS; i++) buffer[i] = turn;
    if (me == 0) shmem_long_put(data, buffer, WORDS, 1);
    MEND(shmem_barrier_all());
    shmem_sync_all();
    if (me == 1 && shmem_long_test(data + WORDS - 1, SHMEM_CMP_EQ, turn)) expect(data[0]);
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(missing_fence), CASE(fence_for_quiet), CASE(missing_quiet), CASE(quiet_for_another_pe),
    CASE(sync_for_barrier), CASE(early_reuse), CASE(early_use), CASE(early_fetch), CASE(wrong_context),
    CASE(unlock_of_another_context), CASE(signal_for_fence), CASE(last_element),
};

int main(int argc, char **argv) {
    shmem_init();
    if (argc != 3 || shmem_ctx_create(0, &other) != 0) return 2;
    me = shmem_my_pe(), is_mended = strcmp(argv[2], "mended") == 0;
    size_t which = 0;
    while (strcmp(cases[which].name, argv[1]) != 0) which++;
    for (turn = 1; turn <= ROUNDS; turn++) {
        cases[which].run();
        if (is_stale) shmem_global_exit(3);
        shmem_ctx_quiet(other);
        shmem_barrier_all();
    }
    shmem_finalize();
    return 0;
}
