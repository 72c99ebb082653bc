/* The GASNet tools that clients commonly use: timers, atomics, memory barriers, locks, and queries
 * of the environment and the system. They need no job, and are safe on any thread. */
#ifndef FARSIDE_GASNET_TOOLS_H
#define FARSIDE_GASNET_TOOLS_H

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "farside/gasnet_atomics.h"
#include "farside/gasnet_platform.h"
#include "farside/language.h"

#define GASNETT_SPEC_VERSION_MAJOR 1
#define GASNETT_SPEC_VERSION_MINOR 12
#define GASNETT_RELEASE_VERSION_MAJOR 1
#define GASNETT_RELEASE_VERSION_MINOR 32
#define GASNETT_RELEASE_VERSION_PATCH 0
#define GASNETT_CONFIG_STRING "RELEASE=Farside,PTR=64bit,timers=clock_gettime,atomics=compiler"

FARSIDE_BEGIN_C

/* Time. A tick is a nanosecond of the monotonic clock. */

typedef uint64_t gasnett_tick_t;
#define GASNETT_TICK_MIN UINT64_C(0)
#define GASNETT_TICK_MAX UINT64_MAX

gasnett_tick_t gasnett_ticks_now(void);
#define gasnett_ticks_to_ns(ticks) FARSIDE_CAST(uint64_t, ticks)
#define gasnett_ticks_to_us(ticks) (gasnett_ticks_to_ns(ticks) / 1000)
double gasnett_tick_granularityus(void);
double gasnett_tick_overheadus(void);
uint64_t gasnett_gettimeofday_us(void);
/* Returns nonzero if a signal cut the sleep short. */
int gasnett_nsleep(uint64_t);

/* The environment. A variable that is set and does not parse is a fatal error. */

#define gasnett_getenv(name) getenv(name)
const char *gasnett_getenv_withdefault(const char *, const char *);
int gasnett_getenv_yesno_withdefault(const char *, int);
/* The last argument is 0 for a plain number, and for a size the unit of one that has no suffix. */
int64_t gasnett_getenv_int_withdefault(const char *, int64_t, uint64_t);
double gasnett_getenv_dbl_withdefault(const char *, double);
void gasnett_setenv(const char *, const char *);
void gasnett_unsetenv(const char *);
/* Whether GASNET_VERBOSEENV asks for each of those queries to be printed. */
int gasnett_verboseenv(void);
int64_t gasnett_parse_int(const char *, uint64_t);
/* Takes the value, the buffer, its size, and whether the value is a size. */
char *gasnett_format_number(int64_t, char *, size_t, int);

/* The system. */

typedef void (*gasnett_sighandlerfn_t)(int);

const char *gasnett_gethostname(void);
int gasnett_cpu_count(void);
uint64_t gasnett_getPhysMemSz(int);
/* Binds the calling thread to that CPU, modulo their number. */
void gasnett_set_affinity(int);
void *gasnett_mmap(size_t);
int gasnett_maximize_rlimits(void);
gasnett_sighandlerfn_t gasnett_reghandler(int, gasnett_sighandlerfn_t);
void gasnett_flush_streams(void);
FARSIDE_NORETURN void gasnett_killmyprocess(int);
FARSIDE_NORETURN __attribute__((__format__(__printf__, 1, 2))) void gasnett_fatalerror(const char *, ...);
#define gasnett_sched_yield() FARSIDE_CAST(void, sched_yield())
#define gasnett_isLittleEndian() 1
/* No build of Farside has options that slow it down. */
#define gasnett_performance_warning_str() ""

/* Backtraces. A client may define gasnett_backtrace_user, whose function gets the first try. */

typedef struct {
    const char *name;
    int (*fnp)(int);
    int threadsupport;
} gasnett_backtrace_type_t;

extern gasnett_backtrace_type_t gasnett_backtrace_user;
#define gasnett_backtrace_init(executable) FARSIDE_CAST(void, executable)
int gasnett_print_backtrace(int);

/* Bytes. */

uint64_t gasnett_checksum(const void *, int);
/* These count the bytes that are zero. */
size_t gasnett_count0s(const void *, size_t);
size_t gasnett_count0s_copy(void *, const void *, size_t);
int gasnett_count0s_uint64_t(uint64_t);
#define gasnett_count0s_uintptr_t(word) gasnett_count0s_uint64_t(word)
#define gasnett_count0s_uint32_t(word) (gasnett_count0s_uint64_t(FARSIDE_CAST(uint32_t, word)) - 4)

/* Locks and thread-specific data, which are those of POSIX and of the compiler. */

typedef pthread_mutex_t gasnett_mutex_t;
#define GASNETT_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define gasnett_mutex_init(mutex) pthread_mutex_init(mutex, NULL)
#define gasnett_mutex_destroy pthread_mutex_destroy
#define gasnett_mutex_lock pthread_mutex_lock
#define gasnett_mutex_trylock pthread_mutex_trylock
#define gasnett_mutex_unlock pthread_mutex_unlock

typedef pthread_cond_t gasnett_cond_t;
#define GASNETT_COND_INITIALIZER PTHREAD_COND_INITIALIZER
#define gasnett_cond_init(cond) pthread_cond_init(cond, NULL)
#define gasnett_cond_destroy pthread_cond_destroy
#define gasnett_cond_signal pthread_cond_signal
#define gasnett_cond_broadcast pthread_cond_broadcast
#define gasnett_cond_wait pthread_cond_wait

/* Strict ISO C hides these. */
#ifdef PTHREAD_RWLOCK_INITIALIZER
typedef pthread_rwlock_t gasnett_rwlock_t;
#define GASNETT_RWLOCK_INITIALIZER PTHREAD_RWLOCK_INITIALIZER
#define gasnett_rwlock_init(lock) pthread_rwlock_init(lock, NULL)
#define gasnett_rwlock_destroy pthread_rwlock_destroy
#define gasnett_rwlock_rdlock pthread_rwlock_rdlock
#define gasnett_rwlock_wrlock pthread_rwlock_wrlock
#define gasnett_rwlock_tryrdlock pthread_rwlock_tryrdlock
#define gasnett_rwlock_trywrlock pthread_rwlock_trywrlock
#define gasnett_rwlock_unlock pthread_rwlock_unlock
#endif

#define GASNETT_THREADKEY_DECLARE(key) extern __thread void *farside_key_##key
#define GASNETT_THREADKEY_DEFINE(key) __thread void *farside_key_##key
#define gasnett_threadkey_init(key) FARSIDE_CAST(void, farside_key_##key)
#define gasnett_threadkey_get(key) (farside_key_##key)
#define gasnett_threadkey_set(key, value) FARSIDE_CAST(void, farside_key_##key = (value))
#define gasnett_threadkey_get_noinit gasnett_threadkey_get
#define gasnett_threadkey_set_noinit gasnett_threadkey_set

/* Tracing is off, as in any build of GASNet that is not configured for it. */

#define FARSIDE_NO_TRACE FARSIDE_CAST(void, 0)
#define GASNETT_TRACE_ENABLED 0
#define GASNETT_TRACE_PRINTF(...) FARSIDE_NO_TRACE
#define GASNETT_TRACE_PRINTF_FORCE(...) FARSIDE_NO_TRACE
#define GASNETT_TRACE_SETSOURCELINE(file, line) FARSIDE_NO_TRACE
#define GASNETT_TRACE_GETSOURCELINE(file, line) FARSIDE_NO_TRACE
#define GASNETT_TRACE_FREEZESOURCELINE() FARSIDE_NO_TRACE
#define GASNETT_TRACE_UNFREEZESOURCELINE() FARSIDE_NO_TRACE
#define GASNETT_TRACE_GETMASK() ""
#define GASNETT_TRACE_SETMASK(mask) FARSIDE_NO_TRACE
#define GASNETT_STATS_GETMASK() ""
#define GASNETT_STATS_SETMASK(mask) FARSIDE_NO_TRACE
#define GASNETT_TRACE_GET_TRACELOCAL() 0
#define GASNETT_TRACE_SET_TRACELOCAL(value) FARSIDE_NO_TRACE

FARSIDE_END_C

#endif
