/* What the tests of recovery share. */
#include <shmemx.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(holds)                                                                               \
    ((holds) ? (void)0                                                                             \
             : (fprintf(stderr, "PE %d, line %d: %s\n", shmem_my_pe(), __LINE__, #holds),          \
                shmem_global_exit(99)))

enum { CODE = 7 };

/* How often the handler has heard of each PE. */
static volatile int heard[64];

static inline void note(int npes, int *pes) {
    for (int i = 0; i < npes; i++) heard[pes[i]]++;
}

static inline void breaking(int npes, int *pes) {
    note(npes, pes);
    shmemx_crash_handler_break(CODE);
}

static inline void reporting(int npes, int *pes) {
    note(npes, pes);
    shmemx_crash_handler_report(CODE);
}

/* The first incarnation of `pe` dies, once all have come this far. */
static inline void lose(int pe) {
    CHECK(shmemx_ft_barrier_all() == 0);
    if (shmem_my_pe() == pe) raise(SIGKILL);
}

static inline void await_error(void) {
    while (!shmemx_error) usleep(200);
}

static inline long sum_over(shmem_team_t team, long value) {
    static long mine, total;
    mine = value;
    CHECK(shmem_long_sum_reduce(team, &total, &mine, 1) == 0);
    return total;
}

struct scenario {
    const char *name;
    void (*run)(void);
};

static inline int run_scenario(const struct scenario *scenario, const char *name) {
    while (strcmp(scenario->name, name) != 0) scenario++;
    scenario->run();
    const int me = shmem_my_pe();
    shmem_finalize();
    printf("%d done\n", me);
    return 0;
}
