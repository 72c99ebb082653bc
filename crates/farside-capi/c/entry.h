/* The untyped entry points of the Rust runtime (../src), on which every public routine is a thin
 * wrapper. They are hidden from programs.
 *
 * `routine` is the name that the program called, for messages. Each entry point checks its
 * arguments and, on a mistake, ends the job instead of returning. `width` is the size of an
 * element in bytes, and counts and strides are in elements.
 *
 * Handles are numbers that the runtime never dereferences:
 *   teams     0 is invalid, 1 the world and 2 the shared team;
 *   contexts  0 is invalid and 1 the default. A context is odd if and only if it numbers PEs as
 *             the world does, so inline code may treat an odd one like the default. */
#ifndef FARSIDE_ENTRY_H
#define FARSIDE_ENTRY_H

#include <farside/fast_path.h>
#include <stdbool.h>

typedef uintptr_t farside_handle;

/* The race checker's view of threads. farside-core/src/check/threads.rs describes these. */
struct farside_thread_events {
    void (*released)(uintptr_t object);
    void (*acquired)(uintptr_t object);
    struct farside_birth *(*expected)(uintptr_t routine, bool is_followed);
    void (*began)(struct farside_birth *birth);
    void (*abandoned)(struct farside_birth *birth);
    void (*ended)(uintptr_t thread);
    uint64_t (*arriving)(uintptr_t barrier, unsigned threads);
    void (*leaving)(uintptr_t barrier, uint64_t round);
    bool (*forking)(void);
    void (*switched)(void);
};
typedef void farside_add_stand_in(void *context, const char *name, uintptr_t followed,
                                  uintptr_t opaque, void *real);
void farside_offer_stand_ins(void (*list)(const struct farside_thread_events *,
                                          farside_add_stand_in *, void *context));

/* Set-up. A constructor calls farside_load before the program's own constructors run.
 * `intercepted` says whether a profiling tool has replaced a routine that has an inline form. */
void farside_load(struct farside_fast_path *table, struct farside_fast_path_heaps *heaps,
                  bool (*intercepted)(void));
void farside_init(const char *routine);
/* Checks `requested` (0 to 3), and returns the level provided. */
int farside_init_thread(const char *routine, int requested);
int farside_query_thread(const char *routine);
void farside_start_pes(const char *routine);
void farside_finalize(const char *routine);
int farside_initialized(void);
void farside_profile_level(int level);
_Noreturn void farside_global_exit(const char *routine, int status);
/* Ends the job over a mistake that a wrapper found, such as a null output pointer. */
_Noreturn void farside_reject(const char *routine, const char *cause);
int farside_my_pe(const char *routine);
int farside_n_pes(const char *routine);
int farside_pe_accessible(const char *routine, int pe);
int farside_addr_accessible(const char *routine, const void *address, int pe);
void *farside_ptr(const char *routine, farside_handle team, const void *address, int pe);

/* Memory. */
void *farside_malloc(const char *routine, size_t size);
void *farside_align(const char *routine, size_t alignment, size_t size);
void *farside_calloc(const char *routine, size_t count, size_t size);
void *farside_realloc(const char *routine, void *block, size_t size);
void farside_free(const char *routine, void *block);

/* Teams. A `config` is a shmem_team_config_t, which is one int, and bit 0 of a mask selects it. */
int farside_team_my_pe(const char *routine, farside_handle team);
int farside_team_n_pes(const char *routine, farside_handle team);
int farside_team_get_config(const char *routine, farside_handle team, long mask, void *config);
int farside_team_translate_pe(const char *routine, farside_handle from, int pe, farside_handle to);
int farside_team_split_strided(const char *routine, farside_handle parent, int start, int stride,
                               int size, const void *config, long mask, void *new_team);
int farside_team_split_2d(const char *routine, farside_handle parent, int xrange,
                          const void *x_config, long x_mask, void *x_team, const void *y_config,
                          long y_mask, void *y_team);
void farside_team_destroy(const char *routine, farside_handle team);
/* The team behind an active set, on which the deprecated collectives run. */
farside_handle farside_active_set(const char *routine, int start, int log_stride, int size,
                                  void *sync, size_t sync_width);

/* Contexts. The options are SERIALIZED = 1, PRIVATE = 2 and NOSTORE = 4. */
int farside_ctx_create(const char *routine, farside_handle team, long options, void *new_ctx);
void farside_ctx_destroy(const char *routine, farside_handle ctx);
int farside_ctx_get_team(const char *routine, farside_handle ctx, void *team);
/* Starts or stops a session. Its options are hints, so only the context is checked. */
void farside_ctx_session(const char *routine, farside_handle ctx);

/* Transfers. The blocking forms serve p and g too. */
void farside_put(const char *routine, farside_handle ctx, void *dest, const void *source,
                 size_t count, size_t width, int pe);
void farside_put_nbi(const char *routine, farside_handle ctx, void *dest, const void *source,
                     size_t count, size_t width, int pe);
void farside_get(const char *routine, farside_handle ctx, void *dest, const void *source,
                 size_t count, size_t width, int pe);
void farside_get_nbi(const char *routine, farside_handle ctx, void *dest, const void *source,
                     size_t count, size_t width, int pe);
/* `blocks` blocks of `block` elements. iput and iget have blocks of 1. */
void farside_put_strided(const char *routine, farside_handle ctx, void *dest, const void *source,
                         ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t block,
                         size_t blocks, size_t width, int pe);
void farside_get_strided(const char *routine, farside_handle ctx, void *dest, const void *source,
                         ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t block,
                         size_t blocks, size_t width, int pe);
/* The signal operations are SET = 0 and ADD = 1. */
void farside_put_signal(const char *routine, farside_handle ctx, void *dest, const void *source,
                        size_t count, size_t width, uint64_t *signal, uint64_t value,
                        int operation, int pe, bool blocking);

/* Atomics, on words of 4 or 8 bytes. Values travel as their bits, in the low end of a uint64_t. */
enum farside_atomic {
    FARSIDE_FETCH,
    FARSIDE_SWAP,
    FARSIDE_COMPARE_SWAP,
    FARSIDE_ADD,
    FARSIDE_AND,
    FARSIDE_OR,
    FARSIDE_XOR
};
uint64_t farside_atomic_fetch(const char *routine, farside_handle ctx, enum farside_atomic op,
                              const void *dest, size_t width, uint64_t value, uint64_t expected,
                              int pe);
void farside_atomic_fetch_nbi(const char *routine, farside_handle ctx, enum farside_atomic op,
                              void *fetched, const void *dest, size_t width, uint64_t value,
                              uint64_t expected, int pe);
/* Those that fetch nothing, so that FARSIDE_SWAP is "set", for each operation and for 4 and 8 bytes.
 * The arguments begin like a routine's, which leaves them in their registers. */
typedef void farside_update(void *dest, uint64_t value, int pe, farside_handle ctx,
                            const char *routine);
extern __attribute__((visibility("hidden"))) farside_update *const farside_updates[][2];
uint64_t farside_signal_fetch(const char *routine, const uint64_t *signal);

/* Waiting and testing, on integers of 2, 4 or 8 bytes. The comparisons are EQ = 1, NE, GT, GE, LT
 * and LE = 6. */
enum farside_quantifier { FARSIDE_ALL, FARSIDE_ANY, FARSIDE_SOME };
/* One variable. `value` is converted to uint64_t. Returns the bits that satisfied the wait. */
uint64_t farside_wait(const char *routine, const volatile void *variable, size_t width,
                      bool is_signed, int comparison, uint64_t value);
int farside_test(const char *routine, const volatile void *variable, size_t width, bool is_signed,
                 int comparison, uint64_t value);
/* Many variables, against one value or, if `vector`, one each. Returns 0 or 1 for ALL, an index
 * or SIZE_MAX for ANY, and for SOME the number of `indices` written. */
size_t farside_watch(const char *routine, enum farside_quantifier quantifier, bool blocking,
                     const volatile void *variables, size_t count, size_t width, bool is_signed,
                     size_t *indices, const int *status, int comparison, const void *values,
                     bool vector);

/* Ordering and locks. */
void farside_fence(const char *routine, farside_handle ctx);
void farside_quiet(const char *routine, farside_handle ctx);
void farside_step_aside(const char *routine);
void farside_pe_quiet(const char *routine, farside_handle ctx, const int *pes, size_t count);
void farside_set_lock(const char *routine, volatile long *lock);
int farside_test_lock(const char *routine, volatile long *lock);
void farside_clear_lock(const char *routine, volatile long *lock);

/* Collectives. They return 0, or nonzero for the invalid team. */
int farside_barrier(const char *routine, farside_handle team);
int farside_sync(const char *routine, farside_handle team);
/* `to_root` is false for active sets, whose root keeps its `dest`. */
int farside_broadcast(const char *routine, farside_handle team, void *dest, const void *source,
                      size_t count, size_t width, int root, bool to_root);
int farside_collect(const char *routine, farside_handle team, void *dest, const void *source,
                    size_t count, size_t width);
int farside_fcollect(const char *routine, farside_handle team, void *dest, const void *source,
                     size_t count, size_t width);
/* alltoall has strides of 1. */
int farside_alltoall(const char *routine, farside_handle team, void *dest, const void *source,
                     ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t width);

enum farside_operator {
    FARSIDE_REDUCE_AND,
    FARSIDE_REDUCE_OR,
    FARSIDE_REDUCE_XOR,
    FARSIDE_REDUCE_MAX,
    FARSIDE_REDUCE_MIN,
    FARSIDE_REDUCE_SUM,
    FARSIDE_REDUCE_PROD
};
enum farside_number {
    FARSIDE_SIGNED,
    FARSIDE_UNSIGNED,
    FARSIDE_FLOAT,
    FARSIDE_LONG_DOUBLE,
    FARSIDE_COMPLEX
};
enum farside_fold { FARSIDE_TOTAL, FARSIDE_INCLUSIVE_SCAN, FARSIDE_EXCLUSIVE_SCAN };
/* out[i] = a[i] op b[i]. `out` may be `a` or `b`, and all three are aligned for the type. */
typedef void farside_combine(void *out, const void *a, const void *b, size_t count);
struct farside_reduction {
    enum farside_fold fold;
    enum farside_operator op;
    enum farside_number number;
    uint32_t width;
    /* For long double and complex numbers, which Rust lacks; otherwise null. */
    farside_combine *combine;
};
/* A negative int count must be rejected before it becomes a size_t. */
int farside_reduce(const char *routine, farside_handle team, void *dest, const void *source,
                   size_t count, const struct farside_reduction *how);

#endif
