/* What a barrier costs processes that take turns on the CPUs, with no library: one counter, and a
 * yield while it is short. Prints "bare NANOSECONDS", the best of five batches.
 *
 *   cc -O2 crowd_limit.c -o crowd_limit && ./crowd_limit PROCESSES */
#define _GNU_SOURCE
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "limit.h"

enum { BATCHES = 5, ARRIVALS_A_BATCH = 20000 };

static atomic_long *arrivals;
static long processes, cpus;

static void barrier(void) {
    static long goal;
    goal += processes;
    atomic_fetch_add(arrivals, 1);
    while (atomic_load(arrivals) < goal)
        if (processes > cpus) sched_yield();
}

int main(int argc, char **argv) {
    processes = argc == 2 ? atol(argv[1]) : 0;
    if (processes < 1) return fputs("usage: crowd_limit PROCESSES\n", stderr), 2;
    arrivals = mmap(NULL, sizeof *arrivals, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (arrivals == MAP_FAILED) return perror("mmap"), 1;
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    cpus = CPU_COUNT(&allowed);

    int me = 0;
    for (int next = 1; next < processes && me == 0; next++) {
        pid_t child = fork();
        if (child < 0) return perror("fork"), 1;
        if (child == 0) me = next, prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    bind_to_nth_cpu(me % cpus);

    double best = 1e18;
    long rounds = ARRIVALS_A_BATCH / processes + 1;
    barrier();
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now();
        for (long i = 0; i < rounds; i++) barrier();
        double each = (now() - start) / rounds;
        best = each < best ? each : best;
    }
    if (me != 0) return 0;
    while (wait(NULL) > 0) {}
    printf("bare %.1f\n", best);
    return 0;
}
