/* Tagged messages at work, and misused. The argument names the scene. */
#define _DEFAULT_SOURCE
#include <dirent.h>
#include <shmemx.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(holds)                                                                               \
    ((holds) ? (void)0                                                                             \
             : (fprintf(stderr, "PE %d, line %d: %s\n", me, __LINE__, #holds), shmem_global_exit(9)))
#define TAG(name, i) shmemx_tag(name, i, -2, 3)

static int me, pes, next, before;
static const char *scene;
static long word, words[64], others[64];

static int is(const char *name) { return !strcmp(scene, name); }

static void die_once(int pe, int incarnation) {
    if (me == pe && shmemx_pe_my_incarnation() == incarnation)
        raise(SIGKILL);
}

static void messages(void) {
    static const size_t sizes[] = {0, 1, 100, 16300, 16400, 70000, 3 << 20};
    static unsigned char buffer[3 << 20];
    /* All are sent before any is received, and they are received backwards. */
    for (int n = 0; n < 7; n++) {
        for (size_t at = 0; at < sizes[n]; at++)
            buffer[at] = at % 251 + me + n;
        shmemx_send(TAG("sizes", n), sizes[n] ? buffer : NULL, sizes[n], next);
    }
    shmem_barrier_all();
    for (int n = 6; n >= 0; n--) {
        shmemx_recv(TAG("sizes", n), buffer, sizes[n], before);
        for (size_t at = 0; at < sizes[n]; at++)
            CHECK(buffer[at] == (unsigned char)(at % 251 + before + n));
    }
    long square[64], part[8], column[16];
    shmemx_subscribe(TAG("square", before), others, sizeof others);
    for (int at = 0; at < 64; at++)
        square[at] = 100 * me + at;
    shmemx_publish(TAG("square", me), square, sizeof square);
    shmemx_publish(TAG("agreed", 0), &pes, sizeof pes);
    memset(square, 0, sizeof square);
    shmemx_send_part(TAG("row", 0), TAG("square", me), 64, 64, next);
    shmemx_send_strided(TAG("columns", 0), TAG("square", me), 24, 16, 64, 8, next);
    shmemx_recv(TAG("columns", 0), column, sizeof column, before);
    shmemx_recv(TAG("row", 0), part, sizeof part, before);
    shmemx_delivery_fence();
    shmemx_wait_delivery(TAG("square", before));
    for (int at = 0; at < 8; at++)
        CHECK(part[at] == 100 * before + 8 + at && others[8 * at] == 100 * before + 8 * at &&
              column[2 * at + 1] == 100 * before + 8 * at + 4);
    shmem_barrier_all();
    shmemx_retire(TAG("square", me));
    shmemx_retire(TAG("agreed", 0));
    CHECK(shmemx_restore_local() == 1 && shmemx_checkpoint_local() == 0);
}

/* The other PEs, among which are the homes of the tags, use none. */
static void bystanders(void) {
    for (long n = 0; n < 20; n++) {
        if (me == 0)
            shmemx_publish(TAG("value", n), &n, sizeof n);
        if (me == 1) {
            shmemx_subscribe(TAG("value", n), &word, sizeof word);
            shmemx_delivery_fence_tag(TAG("value", n));
            CHECK(word == n);
        }
    }
}

static void collectives(shmem_team_t team, long step) {
    const long rank = shmem_team_my_pe(team), size = shmem_team_n_pes(team);
    for (int at = 0; at < 64; at++)
        words[at] = step + 100 * rank + at;
    shmem_long_sum_reduce(team, others, words, 2);
    CHECK(others[1] == size * (step + 1) + 50 * size * (size - 1));
    shmem_long_sum_exscan(team, others, words, 1);
    CHECK(others[0] == rank * step + 50 * rank * (rank - 1));
    shmem_long_broadcast(team, others, words, 3, size - 1);
    CHECK(others[2] == step + 100 * (size - 1) + 2);
    shmem_long_collect(team, others, words, rank + 1);
    CHECK(others[size * (size + 1) / 2 - 1] == step + 101 * (size - 1));
    shmem_long_alltoalls(team, others, words, 2, 3, 1);
    CHECK(others[2 * (size - 1)] == step + 100 * (size - 1) + 3 * rank);
    size_t offsets[8], to[8], from[8];
    for (long pe = 0; pe < size; pe++)
        offsets[pe] = 8 * pe, to[pe] = pe % 3 * sizeof(long), from[pe] = rank % 3 * sizeof(long);
    for (long pe = 0; pe < size; pe++)
        offsets[pe] *= sizeof(long), others[8 * pe + 1] = -1;
    shmem_team_sync(team);
    shmemx_alltoallvmem(team, others, offsets, to, words, offsets, from);
    for (long pe = 0; pe < size; pe++)
        CHECK(others[8 * pe + 1] == (pe % 3 == 2 ? step + 100 * pe + 8 * rank + 1 : -1));
    shmem_team_sync(team);
}

/* Two teams of all PEs, whose calls the PEs start in different orders, with a message between the
 * start and the wait. */
static void overlapped(shmem_team_t twin, long step) {
    static long operand, sums[2], all[8];
    shmemx_request_t requests[4];
    operand = step + me;
    if (me == 1)
        shmemx_recv(TAG("started", step), NULL, 0, 0);
    for (int turn = 0; turn < 2; turn++)
        if (turn == me % 2)
            shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, &sums[0], &operand, 1, &requests[0]);
        else
            shmemx_long_sum_inscan_nb(twin, &sums[1], &operand, 1, &requests[1]);
    shmemx_fcollectmem_nb(twin, all, &operand, sizeof operand, &requests[2]);
    shmemx_barrier_all_nb(&requests[3]);
    if (me == 0)
        shmemx_send(TAG("started", step), NULL, 0, 1);
    while (!shmemx_request_test(&requests[2]))
        ;
    shmemx_request_wait_all(4, requests);
    CHECK(sums[0] == pes * step + pes * (pes - 1) / 2 && all[pes - 1] == step + pes - 1 &&
          sums[1] == (me + 1) * step + me * (me + 1) / 2);
}

/* The other non-blocking collectives, all in flight at once. */
static void in_flight(shmem_team_t team, long step) {
    static long spread[2], joined[64], swapped[8];
    shmemx_request_t requests[4];
    for (int at = 0; at < 64; at++)
        words[at] = step + 100 * me + at;
    shmemx_long_broadcast_nb(team, spread, words, 2, 1, &requests[0]);
    shmemx_long_collect_nb(team, joined, words, me + 1, &requests[1]);
    shmemx_team_sync_nb(team, &requests[2]);
    shmemx_long_alltoall_nb(team, swapped, words, 1, &requests[3]);
    shmemx_request_wait_all(4, requests);
    CHECK(spread[1] == step + 101 && joined[pes * (pes + 1) / 2 - 1] == step + 101 * (pes - 1) &&
          swapped[pes - 1] == step + 100 * (pes - 1) + me);
}

/* Too large for one member to combine, and rounded in the order of the ranks. */
static void large_sums(long step) {
    enum { COUNT = 5003 };
    static double terms[COUNT], sums[COUNT], scans[COUNT];
    for (int at = 0; at < COUNT; at++)
        terms[at] = 1.0 / (1 + at + me + step);
    shmem_double_sum_reduce(SHMEM_TEAM_WORLD, sums, terms, COUNT);
    shmem_double_sum_exscan(SHMEM_TEAM_WORLD, scans, terms, COUNT);
    for (int at = 0; at < COUNT; at++) {
        double sum = 0;
        for (int pe = 0; pe < pes; sum += 1.0 / (1 + at + pe++ + step))
            CHECK(pe != me || scans[at] == sum);
        CHECK(sums[at] == sum);
    }
}

/* Long messages: crossing, to a PE that sleeps, to one that dies, and as a published value. */
static void long_data(void) {
    enum { COUNT = 300000 };
    static long out[COUNT], in[COUNT], step;
    shmemx_protect("step", &step, sizeof step);
    for (shmemx_restore_local(); step < 6;) {
        for (long at = 0; at < COUNT; at++)
            out[at] = at * (step + 1) + me;
        shmemx_publish(shmemx_tag("whole", step, me, 0), out, sizeof out);
        if (step == 1 && me == 1)
            usleep(30000);
        if (step == 3 && is("long-crash"))
            die_once(1, 1);
        shmemx_send(TAG("long", step), out, sizeof out, next);
        memset(out, 0, sizeof out);
        shmemx_recv(TAG("long", step), in, sizeof in, before);
        shmemx_subscribe(shmemx_tag("whole", step, next, 0), out, sizeof out);
        shmemx_delivery_fence();
        for (long at = 0; at < COUNT; at++)
            CHECK(in[at] == at * (step + 1) + before && out[at] == at * (step + 1) + next);
        shmem_barrier_all();
        shmemx_retire(shmemx_tag("whole", step, me, 0));
        if (++step % 2 == 0)
            shmemx_checkpoint_local();
    }
}

static int has_tags_thread(void) {
    int has = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        char path[300], name[32];
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", task->d_name);
        FILE *file = fopen(path, "r");
        if (file) {
            has |= fgets(name, sizeof name, file) && !strcmp(name, "farside/tags\n");
            fclose(file);
        }
    }
    closedir(tasks);
    return has;
}

/* A job has no thread for tags until it uses them. */
static void unused(void) {
    shmem_barrier_all();
    CHECK(!has_tags_thread());
    shmem_barrier_all();
    shmemx_send(TAG("first", 0), NULL, 0, next);
    while (!has_tags_thread())
        usleep(1000);
}

/* Neighbours die together, one dies again while it repeats itself, and one dies at the end. */
static void replay(void) {
    static long parameter;
    static struct {
        long step, *late;
        shmem_team_t pair, twin;
    } state;
    if (me == 0 && shmemx_pe_my_incarnation() == 1)
        parameter = 77;
    shmem_long_broadcast(SHMEM_TEAM_WORLD, &word, &parameter, 1, 0);
    shmem_team_t evens;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, (pes + 1) / 2, NULL, 0, &evens);
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &state.twin);
    overlapped(state.twin, -1);
    in_flight(state.twin, -1);
    shmemx_protect("state", &state, sizeof state);
    CHECK(shmemx_restore_local() == (shmemx_pe_my_incarnation() == 1) && word == 77);
    long done = 0;
    while (state.step < 60) {
        const long step = state.step++;
        if (step == 5) {
            state.late = shmem_malloc(sizeof(long));
            *state.late = 1000 + me;
            shmemx_protect("late", state.late, sizeof(long));
            shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, 2, NULL, 0, &state.pair);
        }
        long got, *scratch = shmem_malloc(64);
        shmemx_send(TAG("step", step), &step, sizeof step, next);
        shmemx_recv(TAG("step", step), &got, sizeof got, before);
        CHECK(got == step && (step < 5 || *state.late == 1000 + me) && scratch != state.late);
        collectives(SHMEM_TEAM_WORLD, step);
        if (step % 5 == 1) {
            shmem_team_destroy(state.twin);
            shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &state.twin);
            large_sums(step);
            in_flight(state.twin, step);
        }
        overlapped(state.twin, step);
        if (evens != SHMEM_TEAM_INVALID)
            collectives(evens, step);
        if (step >= 5 && state.pair != SHMEM_TEAM_INVALID)
            collectives(state.pair, step);
        shmemx_group_t *group;
        shmemx_create_group_from_set(SHMEMX_SET_WORLD, &group);
        shmemx_group_free(group);
        shmem_free(scratch);
        done++;
        if (step == 27)
            die_once(1, 1), die_once(2, 1);
        if (step == 24)
            die_once(2, 2);
        if (step % (10 + me) == 9)
            shmemx_checkpoint_local();
    }
    die_once(0, 1);
    if (me == 3)
        printf("PE 3 made %ld steps\n", done);
}

/* Two PEs only publish, and a replacement checkpoints long before it has caught up. */
static void hasty(void) {
    static long step;
    shmemx_protect("step", &step, sizeof step);
    if (shmemx_restore_local() == 0) {
        usleep(100000); /* To hear first that it owes the other no message. */
        shmemx_checkpoint_local();
    }
    while (step < 20) {
        long got;
        shmemx_publish(shmemx_tag("value", step, me, 0), &step, sizeof step);
        shmemx_subscribe(shmemx_tag("value", step, next, 0), &got, sizeof got);
        shmemx_delivery_fence();
        CHECK(got == step);
        if (step > 0)
            shmemx_retire(shmemx_tag("value", step - 1, me, 0));
        if (step == 17)
            die_once(1, 1);
        if (++step == 10)
            shmemx_checkpoint_local();
    }
}

/* PE 1 fetches from PE 0, which hears of that only through PE 2. Both die, and PE 1's replacement
 * checkpoints before it fetches again, and is slower than PE 0's. */
static void relay(void) {
    const int is_again = shmemx_pe_my_incarnation() > 1;
    long got = 0;
    shmemx_restore_local();
    if (me == 0) {
        shmemx_publish(TAG("value", 0), &pes, sizeof pes);
        shmemx_recv(TAG("heard", 0), NULL, 0, 2);
        shmemx_retire(TAG("value", 0));
        die_once(0, 1);
    } else if (me == 1) {
        if (is_again)
            usleep(100000), shmemx_checkpoint_local(), usleep(200000);
        shmemx_subscribe(TAG("value", 0), &got, sizeof pes);
        shmemx_delivery_fence();
        CHECK(got == pes);
        shmemx_publish(TAG("receipt", 0), NULL, 0);
        if (!is_again)
            usleep(100000), die_once(1, 1);
    } else {
        shmemx_subscribe(TAG("receipt", 0), NULL, 0);
        shmemx_delivery_fence();
        shmemx_send(TAG("heard", 0), NULL, 0, 0);
        usleep(250000), shmemx_checkpoint_local();
    }
}

/* A replacement checkpoints between two fetches of a value that has been retired since. */
static void twice_fetched(void) {
    shmemx_restore_local();
    if (me == 0) {
        shmemx_publish(TAG("value", 0), &pes, sizeof pes);
        shmemx_subscribe(TAG("receipt", 0), NULL, 0);
        shmemx_delivery_fence();
        shmemx_retire(TAG("value", 0));
        return;
    }
    for (int turn = 0, got; turn < 2; turn++) {
        shmemx_subscribe(TAG("value", 0), &got, sizeof got);
        shmemx_delivery_fence();
        CHECK(got == pes);
        if (shmemx_pe_my_incarnation() > 1)
            shmemx_checkpoint_local();
    }
    shmemx_publish(TAG("receipt", 0), NULL, 0);
    usleep(50000), die_once(1, 1);
}

/* Many blocks take turns, and each is stored once. */
static void rotation(void) {
    static char data[4096];
    for (long step = 0; step < 400; step++) {
        data[1000] = step % 40;
        shmemx_send(TAG("block", step), data, sizeof data, next);
        shmemx_recv(TAG("block", step), data, sizeof data, before);
    }
    CHECK(shmemx_stored_bytes() == 40 * sizeof data);
}

/* The same block to everybody, many times, and then a long run with checkpoints. */
static void memory(void) {
    static char data[4096], got[4096];
    for (long step = 0; step < 400; step++) {
        data[0] = step < 50 ? 0 : step;
        for (int pe = 0; pe < pes; pe++)
            shmemx_send(TAG("block", step), data, sizeof data, pe);
        for (int pe = 0; pe < pes; pe++)
            shmemx_recv(TAG("block", step), got, sizeof got, pe);
        if (step >= 50 && step % 10 == 0 && !(is("lazy") && me == 1))
            shmemx_checkpoint_local();
        if (is("memory"))
            CHECK(shmemx_stored_bytes() < (step < 50 ? 2 : 16) * sizeof data);
    }
}

static void resilient(void *step) {
    static char out[200000], in[200000];
    for (long *n = step, got; *n < 30;) {
        shmemx_send(TAG("long", *n), memset(out, *n, sizeof out), sizeof out, next);
        shmemx_send(TAG("step", *n), n, sizeof *n, next);
        if (*n == 17)
            die_once(1, 1);
        shmemx_recv(TAG("step", *n), &got, sizeof got, before);
        shmemx_recv(TAG("long", *n), in, sizeof in, before);
        CHECK(got == *n && !memcmp(in, out, sizeof in));
        if (++*n % 10 == 0)
            shmemx_checkpoint();
    }
}

static void mistakes(void) {
    const shmemx_tag_t tag = TAG("odd", 1);
    if (is("size")) {
        shmemx_send(tag, words, 16, next);
        shmemx_recv(tag, words, 8, before);
    } else if (is("value-size")) {
        shmemx_publish(tag, words, 16);
        shmemx_subscribe(tag, others, 8);
        shmemx_wait_delivery(tag);
    } else if (is("two-values")) {
        shmemx_publish(tag, &me, sizeof me);
        shmemx_delivery_fence();
    } else if (is("twice")) {
        shmemx_send(tag, words, 8, me);
        shmemx_send(tag, words, 8, me);
    } else if (is("unsent") && me == 0) {
        shmemx_recv(tag, words, 8, next);
    } else if (is("unpublished") && me == 0) {
        shmemx_subscribe(tag, words, 8);
        shmemx_delivery_fence();
    } else if (is("unsubscribed")) {
        shmemx_wait_delivery(tag);
    } else if (is("outside")) {
        shmemx_publish(tag, words, 16);
        shmemx_send_strided(TAG("part", 0), tag, 0, 8, (size_t)-4, 3, next);
    } else if (is("put")) {
        shmem_long_p(&word, 1, next);
    } else if (is("get")) {
        shmem_getmem(others, words, 8, next);
    } else if (is("atomic")) {
        shmem_long_atomic_inc(&word, next);
    } else if (is("ptr")) {
        shmem_ptr(&word, next);
    } else if (is("active")) {
        shmemx_am_request(0, words, 8, next);
    } else if (is("diverge")) {
        shmemx_send(TAG("life", shmemx_pe_my_incarnation()), words, 8, next);
        shmem_barrier_all();
        die_once(0, 1);
    } else if (is("doomed")) {
        die_once(1, shmemx_pe_my_incarnation());
    }
}

int main(int argc, char **argv) {
    scene = argv[argc - 1];
    shmem_init();
    me = shmem_my_pe(), pes = shmem_n_pes();
    next = (me + 1) % pes, before = (me + pes - 1) % pes;
    if (is("messages"))
        messages();
    else if (is("bystanders"))
        bystanders();
    else if (is("replay"))
        replay();
    else if (is("hasty"))
        hasty();
    else if (is("long") || is("long-crash"))
        long_data();
    else if (is("unused"))
        unused();
    else if (is("relay"))
        relay();
    else if (is("twice-fetched"))
        twice_fetched();
    else if (is("rotation"))
        rotation();
    else if (is("memory") || is("lazy"))
        memory();
    else if (is("resilient"))
        shmemx_protect("step", &word, sizeof word), shmemx_run_resilient(resilient, &word);
    else
        mistakes();
    shmem_finalize();
    return 0;
}
