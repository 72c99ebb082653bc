#include "handover.h"

#include <omp.h>
#include <sched.h>

static omp_lock_t lock;
static volatile bool has_passed;

static bool enter_critical(bool passes) {
    bool seen;
#pragma omp critical(turn)
    seen = has_passed |= passes;
    return seen;
}

static void region(void) {
    const bool is_first = omp_get_thread_num() == 0;
    if (is_first) omp_set_lock(&lock);
#pragma omp barrier
    if (is_first) before_passing();
    if (by("barrier")) {
#pragma omp barrier
    } else if (by("loop")) {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 2; i++) sched_yield();
    } else if (by("critical")) {
        while (!enter_critical(is_first)) sched_yield();
    } else if (by("lock") && !is_first) {
        omp_set_lock(&lock);
    }
    if (is_first || by("lock")) omp_unset_lock(&lock);
    if (is_first)
        after_passing();
    else
        put();
}

int main(int argc, char **argv) {
    begin(argc, argv);
    omp_init_lock(&lock);
    // The second region has the same workers.
    for (int round = 0; round < 2; round++) {
        has_passed = false;
        put();
#pragma omp parallel num_threads(2)
        region();
    }
#pragma omp parallel for ordered schedule(static, 1) num_threads(2)
    for (int i = 0; i < 4; i++) {
#pragma omp ordered
        put();
    }
#pragma omp parallel for schedule(dynamic) num_threads(2)
    for (int i = 0; i < 4; i++)
        if (i == 3) put();
#ifdef TASKS
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int i = 0; i < 20; i++) {
#pragma omp task depend(inout : word)
        put();
    }
#endif
    put();
    shmem_finalize();
    return 0;
}
