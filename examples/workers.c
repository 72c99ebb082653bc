/* Counts primes with a master and workers. A dead worker's task goes to another, with no repair.
 *
 *   oshrun -n 4 --kill 2@0.2 workers.c [TASKS]
 */
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>

enum { MASTER = 0, NUMBERS_PER_TASK = 20000, NO_TASK = -1, STOP = -2 };

/* The master writes a worker's `order`, and each worker its own entry of the master's `answers`. */
static long order = NO_TASK, *answers;

static void on_crash(int npes, int *pes) {
    for (int i = 0; i < npes; i++)
        if (pes[i] == MASTER) shmemx_crash_handler_abort(1);
    shmemx_crash_handler_report(1);
}

static long primes_in(long task) {
    long count = 0;
    for (long n = task * NUMBERS_PER_TASK; n < (task + 1) * NUMBERS_PER_TASK; n++) {
        long divisor = 2;
        while (divisor * divisor <= n && n % divisor != 0) divisor++;
        count += n > 1 && divisor * divisor > n;
    }
    return count;
}

static void work(void) {
    for (;;) {
        shmem_long_wait_until(&order, SHMEM_CMP_NE, NO_TASK);
        long task = shmem_long_atomic_swap(&order, NO_TASK, shmem_my_pe());
        if (task == STOP) return;
        shmem_long_atomic_set(&answers[shmem_my_pe()], primes_in(task), MASTER);
    }
}

static void direct(long tasks) {
    int npes = shmem_n_pes();
    /* Each worker's task, and the tasks that the dead have left undone. */
    long busy_with[npes], lost[npes], next = 0, done = 0, primes = 0;
    int lost_count = 0;
    for (int pe = 0; pe < npes; pe++) busy_with[pe] = NO_TASK;

    while (done < tasks) {
        int workers = 0;
        for (int pe = 1; pe < npes; pe++) {
            if (busy_with[pe] != NO_TASK) {
                if (shmem_long_test(&answers[pe], SHMEM_CMP_GE, 0))
                    primes += answers[pe], done++, busy_with[pe] = NO_TASK;
                else if (shmemx_pe_crashed(pe))
                    lost[lost_count++] = busy_with[pe], busy_with[pe] = NO_TASK;
            }
            if (shmemx_pe_crashed(pe)) continue;
            workers++;
            if (busy_with[pe] == NO_TASK && (lost_count > 0 || next < tasks)) {
                busy_with[pe] = lost_count > 0 ? lost[--lost_count] : next++;
                shmem_long_atomic_set(&answers[pe], -1, MASTER);
                shmem_fence();
                shmem_long_atomic_set(&order, busy_with[pe], pe);
            }
        }
        if (workers == 0 && (lost_count > 0 || next < tasks))
            primes += primes_in(lost_count > 0 ? lost[--lost_count] : next++), done++;
    }
    for (int pe = 1; pe < npes; pe++) shmem_long_atomic_set(&order, STOP, pe);
    printf("%ld primes below %ld\n", primes, tasks * NUMBERS_PER_TASK);
}

int main(int argc, char **argv) {
    shmemx_register_crash_handler(on_crash);
    shmem_init();
    answers = shmem_malloc(shmem_n_pes() * sizeof *answers);
    if (shmem_my_pe() == MASTER)
        direct(argc > 1 ? atol(argv[1]) : 250);
    else
        work();
    shmem_finalize();
    return 0;
}
