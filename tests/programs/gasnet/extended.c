/* Puts, gets and memsets in every form, and the vector, indexed and strided ones. With an argument,
 * the kernel refuses copies between processes, as it does in some containers. */
#include "client.h"

#include <errno.h>
#include <gasnet_vis.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static char here[AREA], back[AREA], *there, *mine;
static size_t seed;

#define SPIN(attempt)                                                                              \
    for (int status; (status = (attempt)) != GASNET_OK;)                                           \
    CHECK(status == GASNET_ERR_NOT_READY)

static void try_one(gasnet_handle_t handle) { SPIN(gasnet_try_syncnb(handle)); }

/* Each put must have landed when it is complete, and each get must bring it back. */
#define THERE_AND_BACK(bytes, put, get)                                                            \
    do {                                                                                           \
        fill(here, bytes, ++seed + me);                                                            \
        mine[bytes] = back[bytes] = 'e';                                                           \
        barrier();                                                                                 \
        put;                                                                                       \
        barrier();                                                                                 \
        CHECK(holds(mine, bytes, seed + previous) && mine[bytes] == 'e');                          \
        get;                                                                                       \
        CHECK(holds(back, bytes, seed + me) && back[bytes] == 'e');                                \
        barrier();                                                                                 \
    } while (0)

/* A macro, so that small sizes are constants and take the inline path. */
#define EVERY_FORM(n)                                                                              \
    THERE_AND_BACK(n, gasnet_put(next, there, here, n), gasnet_get(back, next, there, n));         \
    THERE_AND_BACK(n, gasnet_put_bulk(next, there, here, n), gasnet_get_bulk(back, next, there, n)); \
    THERE_AND_BACK(n, gasnet_handle_t handle = gasnet_put_nb(next, there, here, n);                \
                   fill(here, n, 0); gasnet_wait_syncnb(handle),                                   \
                   gasnet_wait_syncnb(gasnet_get_nb(back, next, there, n)));                       \
    THERE_AND_BACK(n, try_one(gasnet_put_nb_bulk(next, there, here, n)),                           \
                   try_one(gasnet_get_nb_bulk(back, next, there, n)));                             \
    THERE_AND_BACK(n, gasnet_put_nbi(next, there, here, n); fill(here, n, 0); gasnet_wait_syncnbi_puts(), \
                   gasnet_get_nbi(back, next, there, n); gasnet_wait_syncnbi_gets());              \
    THERE_AND_BACK(n, gasnet_put_nbi_bulk(next, there, here, n); SPIN(gasnet_try_syncnbi_puts()),  \
                   gasnet_get_nbi_bulk(back, next, there, n); SPIN(gasnet_try_syncnbi_gets()))

static void contiguous(void) {
    EVERY_FORM(4);
    EVERY_FORM(64);
    static volatile size_t sizes[] = {0, 1001, 700001};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        const size_t bytes = sizes[i];
        EVERY_FORM(bytes);
    }
}

static void values(void) {
    const gasnet_register_value_t value = 0xf1f2f3f4f5f6f7f8;
    gasnet_memset(next, there, 0, 32);
    gasnet_put_val(next, there, value, 8);
    gasnet_wait_syncnb(gasnet_put_nb_val(next, there + 8, value, 2));
    gasnet_put_nbi_val(next, there + 16, value, 3);
    gasnet_put_nbi_val(next, there + AREA - 1, value, 1);
    gasnet_wait_syncnbi_all();
    gasnet_valget_handle_t first = gasnet_get_nb_val(next, there + 8, 8), second = gasnet_get_nb_val(next, there, 4);
    CHECK(gasnet_get_val(next, there, 8) == value && gasnet_get_val(next, there + 16, 8) == 0xf6f7f8);
    CHECK(gasnet_wait_syncnb_valget(second) == 0xf5f6f7f8 && gasnet_wait_syncnb_valget(first) == 0xf7f8);
    CHECK(gasnet_get_val(next, there + AREA - 1, 1) == 0xf8);
}

static void memsets(void) {
    gasnet_memset(next, there, 'a', AREA);
    gasnet_wait_syncnb(gasnet_memset_nb(next, there + 1, 0x100 + 'b', 100000));
    gasnet_memset_nbi(next, there + 200000, 'c', 3);
    SPIN(gasnet_try_syncnbi_all());
    barrier();
    for (size_t i = 0; i < AREA; i++)
        CHECK(mine[i] == (i - 1 < 100000 ? 'b' : i - 200000 < 3 ? 'c' : 'a'));
}

static void handles(void) {
    enum { MANY = 1 << 16, FEW = 50 };
    static gasnet_handle_t all[MANY];
    fill(here, MANY, me);
    for (size_t i = 0; i < MANY; i++)
        all[i] = gasnet_put_nb(next, there + i, here + i, 1);
    gasnet_wait_syncnb_all(all, MANY);
    for (int way = 0; way < 4; way++) {
        memset(back, 0, FEW);
        if (way == 3)
            gasnet_begin_nbi_accessregion();
        for (size_t i = 0; i < FEW; i++)
            if (way == 3)
                gasnet_get_nbi(back + i, next, there + i, 1);
            else
                all[i] = gasnet_get_nb(back + i, next, there + i, 1);
        if (way == 0) {
            SPIN(gasnet_try_syncnb_all(all, FEW));
        } else if (way == 3) {
            gasnet_wait_syncnb(gasnet_end_nbi_accessregion());
        }
        for (size_t i = 0; i < FEW; i++) {
            while (all[i] != GASNET_INVALID_HANDLE)
                way == 1 ? gasnet_wait_syncnb_some(all, FEW) : (void)gasnet_try_syncnb_some(all, FEW);
            CHECK(back[i] == here[i]);
        }
    }
    OK(gasnet_try_syncnb_some(all, MANY));
    barrier();
    CHECK(holds(mine, MANY, previous));
}

enum { PIECES = 24, PIECE = 50, TOTAL = PIECES * PIECE };

/* `place` says where each byte of the local buffer belongs in the remote area. */
#define SCATTERED(name, place, remote, put_local, get_local, ...)                                  \
    for (int style = 0; style < 3; style++) {                                                      \
        fill(here, TOTAL, ++seed + me);                                                            \
        memset(mine, 0, 4 * TOTAL);                                                                \
        barrier();                                                                                 \
        STYLED(put##name, next, LIST remote, LIST put_local __VA_ARGS__);                          \
        barrier();                                                                                 \
        for (size_t i = 0; i < TOTAL; i++)                                                         \
            CHECK(mine[place] == pattern(seed + previous, i));                                     \
        CHECK(gasnett_count0s(mine, 4 * TOTAL) >= 3 * TOTAL);                                      \
        STYLED(get##name, LIST get_local, next, LIST remote __VA_ARGS__);                          \
        CHECK(holds(back, TOTAL, seed + me));                                                      \
        barrier();                                                                                 \
    }
#define LIST(...) __VA_ARGS__
#define STYLED(name, ...)                                                                          \
    (style == 0   ? gasnet_##name##_bulk(__VA_ARGS__)                                              \
     : style == 1 ? gasnet_wait_syncnb(gasnet_##name##_nb_bulk(__VA_ARGS__))                       \
                  : (gasnet_##name##_nbi_bulk(__VA_ARGS__), gasnet_wait_syncnbi_all()))

static void scattered(void) {
    gasnet_memvec_t pieces[PIECES + 1] = {{NULL, 0}};
    void *starts[PIECES];
    for (size_t i = 0; i < PIECES; i++) {
        starts[i] = there + (PIECES - 1 - i) * 2 * PIECE;
        pieces[i + 1] = (gasnet_memvec_t){starts[i], PIECE};
    }
    const gasnet_memvec_t from[] = {{here, 7}, {NULL, 0}, {here + 7, TOTAL - 7}}, to[] = {{back, TOTAL}};
    void *const thirds[] = {here, here + TOTAL / 3, here + TOTAL / 3 * 2}, *const whole[] = {back};
#define BACKWARDS ((PIECES - 1 - i / PIECE) * 2 * PIECE + i % PIECE)
    SCATTERED(v, BACKWARDS, (PIECES + 1, pieces), (3, from), (1, to), )
    SCATTERED(i, BACKWARDS, (PIECES, starts, PIECE), (3, thirds, TOTAL / 3), (1, whole, TOTAL), )
    const size_t counts[] = {25, 2, 6, 1, 4}, dense[] = {25, 50, 300, 300}, sparse[] = {25, 64, 0, 1000};
    SCATTERED(s, i / 300 * 1000 + i % 300 / 50 * 64 + i % 50, (there, sparse), (here, dense), (back, dense), , counts, 4)
}

#ifdef GASNET_SEGMENT_EVERYTHING
/* Globals and the stack, and a mapping that is replaced between two transfers. */
#include <sys/mman.h>

static void everywhere(void) {
    static long global;
    long local = 0;
    long *const own[] = {&global, &local}, *theirs[2];
    memcpy(mine, own, sizeof own);
    barrier();
    gasnet_get(theirs, next, there, sizeof theirs);
    for (int i = 0; i < 2; i++)
        gasnet_put_val(next, theirs[i], 40 + me, sizeof(long));
    barrier();
    CHECK(global == 40 + previous && *(volatile long *)&local == global);
    CHECK(mmap(mine, AREA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == mine);
    THERE_AND_BACK(500000, gasnet_put_bulk(next, there, here, 500000), gasnet_get_bulk(back, next, there, 500000));
}
#else
static void everywhere(void) {}
#endif

static void forbid_copies(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(rules), rules}) == 0);
}

int main(int argc, char **argv) {
    gasnet_handlerentry_t table[1];
    start(table, 1);
    there = areas[next];
    mine = areas[me];
    void (*const parts[])(void) = {handles, contiguous, values, memsets, scattered, everywhere};
    for (size_t i = 0; i < COUNT(parts); i++) {
        barrier();
        parts[i]();
        /* After the many tiny puts, each of which would then take a round trip. */
        if (i == 0 && argc > 1 && strcmp(argv[1], "confined") == 0)
            forbid_copies();
    }
    finish();
}
