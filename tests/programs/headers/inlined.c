/* The inline forms, as an optimiser might break them. Linked with --wrap for each routine that
 * COUNT names, so that it can print how often the library was called. */
#include <string.h>
#include <unistd.h>

#include "expect.h"

static int calls;

#ifdef __cplusplus
#define LINKAGE extern "C"
#else
#define LINKAGE
#endif
#define COUNT(type, name, parameters, arguments)                                                   \
    LINKAGE type __real_##name parameters;                                                         \
    LINKAGE type __wrap_##name parameters {                                                        \
        calls++;                                                                                   \
        return __real_##name arguments;                                                            \
    }
COUNT(void, shmem_long_p, (long *dest, long value, int pe), (dest, value, pe))
COUNT(long, shmem_long_g, (const long *source, int pe), (source, pe))
COUNT(void, shmem_putmem, (void *to, const void *from, size_t n, int pe), (to, from, n, pe))
COUNT(long, shmem_long_atomic_fetch_inc, (long *dest, int pe), (dest, pe))
COUNT(int, shmem_long_test, (long *ivar, int cmp, long value), (ivar, cmp, value))
COUNT(void, shmem_quiet, (void), ())

static int count_calls(long *word, int pe) {
    const long one = 1;
    calls = 0;
    shmem_long_p(word, 0, pe);
    shmem_putmem(word, &one, sizeof one, pe);
    shmem_quiet();
    EXPECT(shmem_long_atomic_fetch_inc(word, pe) == 1);
    EXPECT(shmem_long_g(word, pe) == 2);
    EXPECT(shmem_long_test(word, SHMEM_CMP_EQ, 2));
    return calls;
}

static void own_stores_and_loads_agree_across_types(int me) {
    static double number;
    const double two = 2;
    long bits;
    memcpy(&bits, &two, sizeof bits);
    number = 1;
    shmem_long_p((long *)(void *)&number, bits, me);
    EXPECT(number == 2);
    number = 0;
    EXPECT(shmem_long_g((long *)(void *)&number, me) == 0);
    number = 3;
}

static void polling_ends(int me) {
    static long by_g, by_get;
    long seen = 0;
    shmem_barrier_all();
    if (me == 0) {
        while (shmem_long_g(&by_g, 1) == 0) {}
        while (seen == 0)
            shmem_long_get(&seen, &by_get, 1, 1);
    } else {
        usleep(20000);
        shmem_long_p(&by_g, 1, 1);
        usleep(20000);
        shmem_long_p(&by_get, 1, 1);
    }
}

/* A context of another team numbers the PEs its own way. */
static void team_contexts_translate(int me) {
    static long word = -1;
    shmem_team_t last;
    shmem_ctx_t ctx;
    EXPECT(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, 1, NULL, 0, &last) == 0);
    if (me == 1) {
        EXPECT(shmem_team_create_ctx(last, 0, &ctx) == 0);
        shmem_ctx_long_p(ctx, &word, 5, 0);
        shmem_ctx_long_atomic_inc(ctx, &word, 0);
        shmem_ctx_destroy(ctx);
    }
    shmem_barrier_all();
    EXPECT(word == (me == 1 ? 6 : -1));
}

int main(void) {
    static long global;
    shmem_init();
    const int me = shmem_my_pe();
    const int on_heap = count_calls((long *)shmem_malloc(sizeof(long)), me);
    const int on_global = count_calls(&global, me);
    own_stores_and_loads_agree_across_types(me);
    polling_ends(me);
    team_contexts_translate(me);
    if (me == 0)
        printf("%d %d\n", on_heap, on_global);
    shmem_finalize();
    return 0;
}
