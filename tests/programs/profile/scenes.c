/* Jobs whose profiles are known. The argument names one. Tests find lines by their comments. */
#include <shmemx.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LATE 300000 /* microseconds */

static char data[4096], copy[4096];
static long word, flag, lock;
static int me, npes, next;

static void traffic(void) {
    for (int i = 0; i <= me; i++) shmem_putmem(copy, data, 1000, next); /* ring */
    if (me == 0) shmem_getmem(copy + 2048, data, 300, 2);
    /* Far more than are told one by one. */
    for (int i = 0; me == 3 && i < 100000; i++) shmem_long_atomic_inc(&word, 1); /* burst */
    shmem_barrier_all();
    shmem_broadcastmem(SHMEM_TEAM_WORLD, copy, data, 64, 1);

    shmem_team_t even;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, 2, NULL, 0, &even);
    if (even != SHMEM_TEAM_INVALID) shmem_fcollectmem(even, copy, data, 20);

    size_t offsets[4] = {0}, sent[4] = {0}, received[4] = {0};
    if (me == 3) sent[0] = 5;
    if (me == 0) received[3] = 5;
    shmem_barrier_all();
    shmemx_alltoallvmem(SHMEM_TEAM_WORLD, copy, offsets, received, data, offsets, sent);
}

static int waiter; /* This PE's process, once it is about to wait. */

static void announce_wait(void) { shmem_int_atomic_set(&waiter, getpid(), me); }

static long sleeps_of(int process) {
    char line[256];
    long count = -1;
    snprintf(line, sizeof line, "/proc/%d/status", process);
    FILE *status = fopen(line, "r");
    if (!status) abort();
    while (fgets(line, sizeof line, status)) sscanf(line, "voluntary_ctxt_switches: %ld", &count);
    fclose(status);
    return count;
}

/* Returns when the PE next falls asleep in its wait, which on a busy machine may take seconds. */
static void await_sleep(int pe) {
    int process;
    while (!(process = shmem_int_atomic_fetch(&waiter, pe))) usleep(1000);
    for (long before = sleeps_of(process); sleeps_of(process) == before;) usleep(1000);
}

/* Keeps the first `count` PEs, other than this one, waiting. */
static void be_late_for(int count) {
    for (int pe = 0; pe < count; pe++)
        if (pe != me) await_sleep(pe);
    usleep(LATE);
}

static void late_arrival(void) {
    if (me == 1) usleep(LATE / 10);
    if (me == 3) be_late_for(npes);
    announce_wait();
    shmem_barrier_all();
    shmem_pcontrol(0);
}

/* PE 0 waits for a count, to which PE 2 adds last, while PE 1 writes to something else. */
static void late_write(void) {
    announce_wait();
    if (me == 0) shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 3);
    while (me == 2 && shmem_long_atomic_fetch(&flag, 0) < 2) usleep(1000);
    if (me == 2) be_late_for(1);
    if (me != 0) shmem_long_atomic_inc(&flag, 0);
    for (int i = 0; me == 1 && i < 500; i++, usleep(1000)) shmem_long_p(&word, i, 0);
    shmem_pcontrol(0);
}

static void late_release(void) {
    shmem_pcontrol(0);
    if (me == 3) shmem_set_lock(&lock);
    shmem_barrier_all();
    shmem_pcontrol(1);
    announce_wait();
    if (me == 3) be_late_for(1);
    if (me == 0) shmem_set_lock(&lock);
    if (me == 0 || me == 3) shmem_clear_lock(&lock);
    shmem_pcontrol(0);
}

/* The bytes that count are the even powers of two. */
static void levels(void) {
    const int level[] = {1, 0, 1, -1, 2, 0, 7, 0};
    for (int i = 0; i < 8; i++) {
        if (i > 0) shmem_pcontrol(level[i]);
        shmem_putmem(copy, data, 1u << i, next);
    }
}

static void flush_and_die(void) {
    for (int i = 0; i < 5000; i++) shmem_long_p(&word, i, next);
    shmem_pcontrol(2);
    if (me == 0) raise(SIGKILL);
    sleep(60);
}

static void die_once(void *unused) {
    (void)unused;
    if (me == 1 && shmemx_pe_my_incarnation() == 1) {
        shmem_putmem(copy, data, 777, 0);
        raise(SIGKILL);
    }
    if (me == 1) shmem_putmem(copy, data, 55, 2);
    shmem_barrier_all();
}

static void resilient(void) {
    shmemx_protect("word", &word, sizeof word);
    shmemx_run_resilient(die_once, NULL);
}

static void hang(void) {
    announce_wait();
    if (me == 1) {
        be_late_for(npes);
        await_sleep(0), await_sleep(2);
        puts("hanging");
        fflush(stdout);
        sleep(60);
    }
    shmem_barrier_all(); /* hang */
    abort();
}

static void deadlock(void) {
    if (me == 1) shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
    shmem_barrier_all();
}

static void late_and_unprofiled(void) {
    announce_wait();
    if (me == 1) shmem_pcontrol(0);
    if (me == 1) be_late_for(npes), await_sleep(0), await_sleep(2);
    shmem_barrier_all();
    shmem_pcontrol(0);
}

/* A child that exits must not write its parent's merged calls a second time. */
static void forks(void) {
    for (int i = 0; i < 5000; i++) shmem_long_p(&word, i, next);
    if (fork() == 0) exit(0);
    wait(NULL);
}

static void ring(void) { shmem_putmem(copy, data, 100 + me, next); }

#line 1 "</script><script>document.title='run'</script><!--<b>\x1b[31m&amp;.c"
static void strange_file(void) { shmem_putmem(copy, data, 1, next); shmem_quiet(); }
#line 200 "scenes.c"

int main(int argc, char **argv) {
#define SCENE(name) {#name, name}
    const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(traffic),       SCENE(late_arrival), SCENE(late_write), SCENE(late_release),
                  SCENE(levels),        SCENE(resilient),    SCENE(hang),       SCENE(forks),
                  SCENE(flush_and_die), SCENE(ring),         SCENE(strange_file), SCENE(deadlock),
                  SCENE(late_and_unprofiled)};
    shmem_init();
    me = shmem_my_pe(), npes = shmem_n_pes(), next = (me + 1) % npes;
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            shmem_finalize();
            return 0;
        }
    return 2;
}
