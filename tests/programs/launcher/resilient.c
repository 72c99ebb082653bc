/* resilient DEATHS [FAULT]: passes values round a ring until the job has seen so many deaths.
 *
 * Without a FAULT the deaths come from outside. With one, PE 1 fails at step 3, or with "progress"
 * after a new checkpoint each time.
 *
 * It waits for its first death at checkpoint 2, by which all PEs have said that they are running.
 * So a kill at checkpoint 4 or later follows the recovery from that one. */
#define _GNU_SOURCE
#include <shmemx.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long wanted_deaths, step, *value, incoming, own_deaths, deaths, seed, untouched;
static const char *fault = "";

static void check(int holds, const char *what) {
    if (!holds) {
        printf("PE %d: wrong %s\n", shmem_my_pe(), what);
        shmem_global_exit(99);
    }
}

static void fail_if_due(void) {
    long due = strcmp(fault, "progress") == 0 ? 3 + 5 * own_deaths : 3;
    if (!*fault || shmem_my_pe() != 1 || step != due || own_deaths >= wanted_deaths)
        return;
    if (strcmp(fault, "exit") == 0)
        exit(7);
    if (strcmp(fault, "segv") == 0)
        *(volatile long *)untouched = 1;
    raise(SIGKILL);
}

static void body(void *unused) {
    (void)unused;
    int me = shmem_my_pe(), pes = shmem_n_pes();
    printf("running %d %d\n", me, (int)getpid());
    fflush(stdout);
    do {
        fail_if_due();
        shmem_long_p(&incoming, *value + 1, (me + 1) % pes);
        shmem_barrier_all();
        *value = incoming;
        if (++step % 5 == 0 && (step == 5 || deaths > 0))
            shmemx_checkpoint();
        usleep(2000);
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &deaths, &own_deaths, 1);
    } while (deaths < wanted_deaths);
    check(*value == 42 + step + 1000 * ((me + pes - step % pes) % pes), "value");
}

int main(int argc, char **argv) {
    static long given, scribbled;
    char host[64], input[64] = "";
    wanted_deaths = atol(argv[1]);
    if (argc > 2)
        fault = argv[2];
    shmem_init();
    int me = shmem_my_pe();
    own_deaths = shmemx_pe_my_incarnation() - 1;
    if (me == 0 && scanf("%63s", input) == 1)
        printf("read %s\n", input);

    /* A replacement has only its journal to tell it this. */
    given = own_deaths == 0 ? 42 : 0;
    shmem_long_broadcast(SHMEM_TEAM_WORLD, &seed, &given, 1, 0);
    check(seed == 42, "seed");
    value = shmem_malloc(2 * sizeof *value);
    check(value[1] == 0 && scribbled == 0, "memory, as its predecessor left it");
    value[1] = scribbled = 1;
    *value = seed + 1000 * me;

    shmemx_protect("value", value, sizeof *value);
    shmemx_protect("step", &step, sizeof step);
    shmemx_run_resilient(body, NULL);
    gethostname(host, sizeof host);
    printf("done %d incarnation %d on %s\n", me, shmemx_pe_my_incarnation(), host);
    shmem_finalize();
    return 0;
}
