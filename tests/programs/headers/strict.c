/* Must compile without a warning in every language, after the macros that programs tend to have. */
#define I !
#define T !
#define NAME !
#define WIDTH !
#define a !
#define p !
#define cmp !
#define complex !
#define cond !
#define count !
#define ctx !
#define dest !
#define fetch !
#define lock !
#define max !
#define min !
#define name !
#define nelems !
#define noreturn !
#define old !
#define pe !
#define real !
#define signal !
#define size !
#define source !
#define status !
#define team !
#define value !
#define always_inline !
#define gnu_inline !

#if defined __cplusplus && defined INSIDE_EXTERN_C
extern "C" {
#endif
#include <mpp/shmem.h>
#undef name /* It is a member of shmemx_tag_t. */
#include <mpp/shmemx.h>
#include <shmem.h>
#include <shmemx.h>
#if defined __cplusplus && defined INSIDE_EXTERN_C
}
#endif

static shmem_team_t teams[] = {SHMEM_TEAM_WORLD, SHMEM_TEAM_SHARED, SHMEM_TEAM_INVALID};
static shmem_ctx_t contexts[] = {SHMEM_CTX_DEFAULT, SHMEM_CTX_INVALID};
static long work[_SHMEM_BARRIER_SYNC_SIZE] = {_SHMEM_SYNC_VALUE};
static long words[8];
static volatile long old_word;
static volatile short old_short;

#if SHMEM_MAJOR_VERSION != 1 || _SHMEM_MINOR_VERSION != 6
#error wrong version
#endif

int exercise(int peer);
int exercise(int peer) {
    const long two[2] = {1, 2};
    void (*standard)(long *, int, long) = shmem_long_wait_until;
    void (*inlined)(long *, long, int) = shmem_long_p;
    standard(words, SHMEM_CMP_EQ, 0);
    inlined(words, 1, peer);
    shmem_long_p(words, shmem_ctx_long_g(contexts[peer], words, peer), peer);
    shmem_long_put(words, two, 2, peer);
    shmem_getmem_nbi(words, words + 4, 24, peer);
    shmem_long_atomic_add(words, shmem_long_atomic_compare_swap(words, 1, 2, peer), peer);
    shmem_fence();
    shmem_quiet();
    shmem_set_lock(&old_word);
    shmem_wait(&old_word, 0);
    shmem_wait_until(&old_word, _SHMEM_CMP_GE, 0);
    shmem_short_wait(&old_short, 0);
    shmem_short_wait_until(&old_short, SHMEM_CMP_NE, 0);
    shmem_clear_lock(&old_word);
    shmem_sync(0, 0, 1, work);
#if defined __cplusplus || __STDC_VERSION__ >= 201112L
    shmem_put(words, two, 2, peer);
    shmem_p(contexts[0], words, shmem_g(two, peer), peer);
    shmem_wait_until(&old_short, SHMEM_CMP_NE, 0);
    shmem_sync(teams[0]);
#endif
    if (shmem_test_lock(&old_word) || shmem_swap(words, 1, peer))
        return shmem_team_my_pe(teams[peer]);
    shmem_global_exit(1);
}

#include <mpp/pshmem.h>
#include <pshmem.h>

void profile(void);
void profile(void) {
    pshmem_long_p(words, 1, p_my_pe());
}
