/* Every generic name on every type that the standard gives it, as C11 and as C++. */
#include "expect.h"

static int me, pes, left, right;

#define STANDARD_AMO(X, ...)                                                                       \
    X(int, int, __VA_ARGS__) X(long, long, __VA_ARGS__) X(long long, longlong, __VA_ARGS__)        \
    X(ptrdiff_t, ptrdiff, __VA_ARGS__) X(size_t, size, __VA_ARGS__) BITWISE_AMO(X, __VA_ARGS__)
#define BITWISE_AMO(X, ...)                                                                        \
    X(unsigned, uint, __VA_ARGS__) X(unsigned long, ulong, __VA_ARGS__)                            \
    X(unsigned long long, ulonglong, __VA_ARGS__) X(int32_t, int32, __VA_ARGS__)                   \
    X(int64_t, int64, __VA_ARGS__) X(uint32_t, uint32, __VA_ARGS__) X(uint64_t, uint64, __VA_ARGS__)
#define AMO_REALS(X, ...) X(float, float, __VA_ARGS__) X(double, double, __VA_ARGS__)
#define EXTENDED_AMO(X, ...) STANDARD_AMO(X, __VA_ARGS__) AMO_REALS(X, __VA_ARGS__)
#define SHORTS(X, ...) X(short, short, __VA_ARGS__) X(unsigned short, ushort, __VA_ARGS__)
#define POINT_TO_POINT(X, ...) STANDARD_AMO(X, __VA_ARGS__) SHORTS(X, __VA_ARGS__)
#define NARROW(X, ...)                                                                             \
    X(unsigned char, uchar, __VA_ARGS__) X(int8_t, int8, __VA_ARGS__)                              \
    X(int16_t, int16, __VA_ARGS__) X(uint8_t, uint8, __VA_ARGS__) X(uint16_t, uint16, __VA_ARGS__)
#define RMA(X, ...)                                                                                \
    EXTENDED_AMO(X, __VA_ARGS__) SHORTS(X, __VA_ARGS__) NARROW(X, __VA_ARGS__)                     \
    X(char, char, __VA_ARGS__) X(signed char, schar, __VA_ARGS__)                                  \
    X(long double, longdouble, __VA_ARGS__)
#define BITWISE_REDUCTION(X, ...)                                                                  \
    BITWISE_AMO(X, __VA_ARGS__) NARROW(X, __VA_ARGS__) X(unsigned short, ushort, __VA_ARGS__)      \
    X(size_t, size, __VA_ARGS__)
#ifdef __cplusplus
#include <complex>
#define STANDARD_COMPLEXES(X, ...)                                                                 \
    X(std::complex<float>, stdf, __VA_ARGS__) X(std::complex<double>, stdd, __VA_ARGS__)
#else
#define STANDARD_COMPLEXES(X, ...)
#endif
#define ARITHMETIC(X, ...)                                                                         \
    RMA(X, __VA_ARGS__) STANDARD_COMPLEXES(X, __VA_ARGS__)                                         \
    X(float _Complex, complexf, __VA_ARGS__) X(double _Complex, complexd, __VA_ARGS__)

/* The two ways to call a generic. */
#define PLAIN(generic, ...) generic(__VA_ARGS__)
#define CONTEXT(generic, ...) generic(context, __VA_ARGS__)
static shmem_ctx_t context;

/* The PE on the left makes the same call on this one. */
#define THEN(call, condition)                                                                      \
    call;                                                                                          \
    shmem_ctx_quiet(context);                                                                      \
    shmem_barrier_all();                                                                           \
    EXPECT(condition);                                                                             \
    shmem_barrier_all()

#define TRANSFERS(T, CALL)                                                                         \
    static T to[4];                                                                                \
    static uint64_t flag;                                                                          \
    const T from[4] = {1, 2, 3, (T)(10 + me)}, *const read_only = to;                              \
    T got[4] = {0, 0, 0, 0};                                                                       \
    THEN(CALL(shmem_p, to, 7, right), to[0] == 7 && to[1] == 0);                                   \
    THEN(CALL(shmem_put, to, from, 2, right), to[1] == 2 && to[2] == 0);                           \
    THEN(CALL(shmem_put_nbi, to, from, 4, right), to[3] == (T)(10 + left));                        \
    EXPECT(CALL(shmem_g, read_only + 3, right) == (T)(10 + me) && CALL(shmem_g, to, right) == 1);  \
    THEN(CALL(shmem_get, got, to, 2, right), got[1] == 2 && got[2] == 0);                          \
    THEN(CALL(shmem_get_nbi, got, read_only, 4, right), got[3] == (T)(10 + me));                   \
    THEN(CALL(shmem_iget, got, to, 1, 2, 2, right), got[1] == 3);                                  \
    THEN(CALL(shmem_ibget, got, to + 1, 2, 1, 1, 2, right), got[0] == 2 && got[2] == 3);           \
    THEN(CALL(shmem_iput, to, from, 2, 1, 2, right), to[2] == 2);                                  \
    THEN(CALL(shmem_ibput, to, from + 1, 2, 2, 2, 1, right), to[0] == 2 && to[1] == 3);            \
    THEN(CALL(shmem_put_signal, to, from, 2, &flag, 5, SHMEM_SIGNAL_SET, right),                   \
         to[1] == 2 && flag == 5);                                                                 \
    THEN(CALL(shmem_put_signal_nbi, to, from, 3, &flag, 1, SHMEM_SIGNAL_ADD, right),               \
         to[2] == 3 && flag == 6);                                                                 \
    THEN(CALL(shmem_signal_set, &flag, 2, right), flag == 2);                                      \
    THEN(CALL(shmem_signal_add, &flag, 2, right), flag == 4);

#define EXTENDED_ATOMICS(T, CALL)                                                                  \
    static T word;                                                                                 \
    const T *const read_only = &word, first = (T)-2;                                               \
    T old = 0;                                                                                     \
    THEN(CALL(shmem_atomic_set, &word, first, right), word == first);                              \
    THEN(old = CALL(shmem_atomic_fetch, read_only, right), old == first);                          \
    THEN(old = CALL(shmem_atomic_swap, &word, 3, right), old == first && word == 3);               \
    THEN(CALL(shmem_atomic_swap_nbi, &old, &word, 4, right), old == 3 && word == 4);               \
    THEN(CALL(shmem_atomic_fetch_nbi, &old, read_only, right), old == 4);

#define STANDARD_ATOMICS(T, CALL)                                                                  \
    static T word = (T)-1;                                                                         \
    T old = 0;                                                                                     \
    THEN(CALL(shmem_atomic_inc, &word, right), word == 0);                                         \
    THEN(CALL(shmem_atomic_add, &word, 2, right), word == 2);                                      \
    THEN(old = CALL(shmem_atomic_fetch_inc, &word, right), old == 2 && word == 3);                 \
    THEN(old = CALL(shmem_atomic_fetch_add, &word, 2, right), old == 3 && word == 5);              \
    THEN(CALL(shmem_atomic_fetch_inc_nbi, &old, &word, right), old == 5 && word == 6);             \
    THEN(CALL(shmem_atomic_fetch_add_nbi, &old, &word, 2, right), old == 6 && word == 8);          \
    THEN(old = CALL(shmem_atomic_compare_swap, &word, 7, 1, right), old == 8 && word == 8);        \
    THEN(old = CALL(shmem_atomic_compare_swap, &word, 8, 1, right), old == 8 && word == 1);        \
    THEN(CALL(shmem_atomic_compare_swap_nbi, &old, &word, 1, 9, right), old == 1 && word == 9);

#define BITWISE_ATOMICS(T, CALL)                                                                   \
    static T word = 6;                                                                             \
    T old = 0;                                                                                     \
    THEN(CALL(shmem_atomic_or, &word, 3, right), word == 7);                                       \
    THEN(CALL(shmem_atomic_and, &word, 13, right), word == 5);                                     \
    THEN(CALL(shmem_atomic_xor, &word, 3, right), word == 6);                                      \
    THEN(old = CALL(shmem_atomic_fetch_or, &word, 3, right), old == 6 && word == 7);               \
    THEN(old = CALL(shmem_atomic_fetch_and, &word, 13, right), old == 7 && word == 5);             \
    THEN(old = CALL(shmem_atomic_fetch_xor, &word, 3, right), old == 5 && word == 6);              \
    THEN(CALL(shmem_atomic_fetch_or_nbi, &old, &word, 3, right), old == 6 && word == 7);           \
    THEN(CALL(shmem_atomic_fetch_and_nbi, &old, &word, 13, right), old == 7 && word == 5);         \
    THEN(CALL(shmem_atomic_fetch_xor_nbi, &old, &word, 3, right), old == 5 && word == 6);

#define OLD_EXTENDED_ATOMICS(T, CALL)                                                              \
    static T word;                                                                                 \
    T old = 0;                                                                                     \
    THEN(shmem_set(&word, (T)-2, right), word == (T)-2);                                           \
    THEN(old = shmem_swap(&word, 3, right), old == (T)-2 && word == 3);                            \
    THEN(old = shmem_fetch(&word, right), old == 3);

#define OLD_ATOMICS(T, CALL)                                                                       \
    static T word = (T)-1;                                                                         \
    T old = 0;                                                                                     \
    THEN(shmem_inc(&word, right), word == 0);                                                      \
    THEN(shmem_add(&word, 2, right), word == 2);                                                   \
    THEN(old = shmem_finc(&word, right), old == 2 && word == 3);                                   \
    THEN(old = shmem_fadd(&word, 2, right), old == 3 && word == 5);                                \
    THEN(old = shmem_cswap(&word, 5, 1, right), old == 5 && word == 1);

/* -1 shows the signedness, and the neighbouring elements show the width. */
#define WAITS(T, CALL)                                                                             \
    static T words[3] = {1, (T)-1, 2};                                                             \
    volatile T *const old_style = words;                                                           \
    const T same[3] = {1, (T)-1, 2}, last[3] = {0, 0, 2};                                          \
    size_t found[3] = {0, 0, 0};                                                                   \
    shmem_wait(old_style, 0);                                                                      \
    shmem_wait_until(old_style, SHMEM_CMP_EQ, 1);                                                  \
    shmem_wait_until_all(words, 3, NULL, SHMEM_CMP_NE, 0);                                         \
    shmem_wait_until_all_vector(words, 3, NULL, SHMEM_CMP_EQ, same);                               \
    EXPECT(shmem_test(words + 1, SHMEM_CMP_LT, 1) == ((T)-1 < (T)1));                              \
    EXPECT(shmem_test(words + 1, SHMEM_CMP_GT, 1) == ((T)-1 > (T)1));                              \
    EXPECT(shmem_test(words, SHMEM_CMP_GE, 1) && !shmem_test(words, SHMEM_CMP_GE, 2));             \
    EXPECT(shmem_test(words, SHMEM_CMP_LE, 1) && !shmem_test(words, SHMEM_CMP_LE, 0));             \
    EXPECT(!shmem_test(words, SHMEM_CMP_LT, 1) && !shmem_test(words, SHMEM_CMP_GT, 1));            \
    EXPECT(!shmem_test(words, SHMEM_CMP_NE, 1) && !shmem_test(words, SHMEM_CMP_EQ, 2));            \
    EXPECT(shmem_wait_until_any(words, 3, NULL, SHMEM_CMP_EQ, 2) == 2);                            \
    EXPECT(shmem_wait_until_any_vector(words, 3, NULL, SHMEM_CMP_EQ, last) == 2);                  \
    EXPECT(shmem_wait_until_some(words, 3, found, NULL, SHMEM_CMP_NE, 2) == 2);                    \
    EXPECT(shmem_wait_until_some_vector(words, 3, found, NULL, SHMEM_CMP_EQ, last) == 1);          \
    EXPECT(found[0] == 2);                                                                         \
    EXPECT(!shmem_test_all(words, 3, NULL, SHMEM_CMP_EQ, 1));                                      \
    EXPECT(shmem_test_all_vector(words, 3, NULL, SHMEM_CMP_EQ, same));                             \
    EXPECT(shmem_test_any(words, 3, NULL, SHMEM_CMP_EQ, 2) == 2);                                  \
    EXPECT(shmem_test_any_vector(words, 3, NULL, SHMEM_CMP_EQ, last) == 2);                        \
    EXPECT(shmem_test_some(words, 3, found, NULL, SHMEM_CMP_NE, 2) == 2);                          \
    EXPECT(shmem_test_some_vector(words, 3, found, NULL, SHMEM_CMP_EQ, same) == 3);

/* These expect 3 PEs, of which each contributes its number plus 2. */
#define WORLD(generic, ...) EXPECT(generic(SHMEM_TEAM_WORLD, to, from, __VA_ARGS__) == 0)
#define CONTRIBUTE(T)                                                                              \
    static T to[6], from[3];                                                                       \
    from[0] = from[1] = from[2] = (T)(me + 2);                                                     \
    EXPECT(shmem_sync(SHMEM_TEAM_WORLD) == 0)

#define EXCHANGES(T, CALL)                                                                         \
    CONTRIBUTE(T);                                                                                 \
    THEN(WORLD(shmem_broadcast, 2, 1), to[1] == 3 && to[2] == 0);                                  \
    THEN(WORLD(shmem_collect, 1), to[2] == 4 && to[3] == 0);                                       \
    THEN(WORLD(shmem_fcollect, 2), to[2] == 3 && to[5] == 4);                                      \
    THEN(WORLD(shmem_alltoall, 1), to[1] == 3 && to[2] == 4);                                      \
    THEN(WORLD(shmem_alltoalls, 2, 1, 1), to[2] == 3 && to[4] == 4);                               \
    THEN(WORLD(shmem_max_reduce, 2), to[1] == 4);                                                  \
    THEN(WORLD(shmem_min_reduce, 2), to[1] == 2);

#define SUMS(T, CALL)                                                                              \
    const int before[] = {0, 2, 5, 9};                                                             \
    CONTRIBUTE(T);                                                                                 \
    THEN(WORLD(shmem_sum_reduce, 2), to[1] == (T)9 && to[2] == (T)0);                              \
    THEN(WORLD(shmem_prod_reduce, 2), to[1] == (T)24);                                             \
    THEN(WORLD(shmem_sum_inscan, 2), to[1] == (T)before[me + 1]);                                  \
    THEN(WORLD(shmem_sum_exscan, 2), to[1] == (T)before[me]);

#define BITWISE_REDUCTIONS(T, CALL)                                                                \
    CONTRIBUTE(T);                                                                                 \
    THEN(WORLD(shmem_or_reduce, 2), to[1] == 7 && to[2] == 0);                                     \
    THEN(WORLD(shmem_xor_reduce, 2), to[1] == 5);                                                  \
    THEN(WORLD(shmem_and_reduce, 2), to[1] == 0);

#define BOTH_WAYS(X, types, check) types(X, check, PLAIN) types(X, check, CONTEXT)
#define ALL(X)                                                                                     \
    BOTH_WAYS(X, RMA, TRANSFERS)                                                                   \
    BOTH_WAYS(X, EXTENDED_AMO, EXTENDED_ATOMICS)                                                   \
    BOTH_WAYS(X, STANDARD_AMO, STANDARD_ATOMICS)                                                   \
    BOTH_WAYS(X, BITWISE_AMO, BITWISE_ATOMICS)                                                     \
    EXTENDED_AMO(X, OLD_EXTENDED_ATOMICS, PLAIN)                                                   \
    STANDARD_AMO(X, OLD_ATOMICS, PLAIN)                                                            \
    POINT_TO_POINT(X, WAITS, PLAIN)                                                                \
    RMA(X, EXCHANGES, PLAIN)                                                                       \
    ARITHMETIC(X, SUMS, PLAIN)                                                                     \
    BITWISE_REDUCTION(X, BITWISE_REDUCTIONS, PLAIN)

#define DEFINE(T, name, check, CALL)                                                               \
    static void check##_##name##_##CALL(void) {                                                    \
        shmem_barrier_all();                                                                       \
        check(T, CALL)                                                                             \
    }
#define LIST(T, name, check, CALL) check##_##name##_##CALL,
ALL(DEFINE)
static void (*const checks[])(void) = {ALL(LIST)};

int main(void) {
    static long work[SHMEM_SYNC_SIZE];
    shmem_init();
    me = shmem_my_pe();
    pes = shmem_n_pes();
    left = (me + pes - 1) % pes;
    right = (me + 1) % pes;
    EXPECT(pes == 3);
    EXPECT(shmem_ctx_create(0, &context) == 0);
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++)
        checks[i]();
    shmem_sync(0, 0, pes, work);
    shmem_ctx_destroy(context);
    shmem_finalize();
    return 0;
}
