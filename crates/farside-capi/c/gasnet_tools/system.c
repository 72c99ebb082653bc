/* The GASNet tools for time, the system and bytes. */
#define _GNU_SOURCE
#include <gasnet_tools.h>

#include <errno.h>
#include <execinfo.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#pragma weak gasnett_backtrace_user

enum { SAMPLES = 1000, NANOSECONDS = 1000000000 };

static uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS + (uint64_t)now.tv_nsec;
}

gasnett_tick_t gasnett_ticks_now(void) { return read_clock(CLOCK_MONOTONIC); }

uint64_t gasnett_gettimeofday_us(void) { return read_clock(CLOCK_REALTIME) / 1000; }

double gasnett_tick_granularityus(void) {
    gasnett_tick_t least = GASNETT_TICK_MAX;
    for (int i = 0; i < SAMPLES; i++) {
        const gasnett_tick_t start = gasnett_ticks_now();
        gasnett_tick_t step;
        while ((step = gasnett_ticks_now() - start) == 0)
            continue;
        least = step < least ? step : least;
    }
    return (double)least / 1000;
}

double gasnett_tick_overheadus(void) {
    const gasnett_tick_t start = gasnett_ticks_now();
    for (int i = 1; i < SAMPLES; i++)
        gasnett_ticks_now();
    return (double)(gasnett_ticks_now() - start) / SAMPLES / 1000;
}

int gasnett_nsleep(uint64_t delay) {
    const struct timespec time = {(time_t)(delay / NANOSECONDS), (long)(delay % NANOSECONDS)};
    return delay == 0 ? 0 : nanosleep(&time, NULL);
}

static struct utsname names;

static void read_names(void) { uname(&names); }

const char *gasnett_gethostname(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_names);
    return names.nodename;
}

int gasnett_cpu_count(void) { return (int)sysconf(_SC_NPROCESSORS_ONLN); }

uint64_t gasnett_getPhysMemSz(int failure_is_fatal) {
    const long pages = sysconf(_SC_PHYS_PAGES);
    if (pages <= 0 && failure_is_fatal)
        gasnett_fatalerror("the system does not say how much memory it has");
    return pages <= 0 ? 0 : (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

void gasnett_set_affinity(int rank) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET((unsigned)rank % (unsigned)gasnett_cpu_count(), &set);
    /* This is only an attempt: the job may not have that CPU. */
    sched_setaffinity(0, sizeof set, &set);
}

void *gasnett_mmap(size_t bytes) {
    void *const start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        gasnett_fatalerror("could not map %zu bytes: %s", bytes, strerror(errno));
    return start;
}

int gasnett_maximize_rlimits(void) {
    const int resources[] = {RLIMIT_CPU, RLIMIT_DATA, RLIMIT_STACK, RLIMIT_RSS, RLIMIT_AS};
    int succeeded = 1;
    for (size_t i = 0; i < sizeof resources / sizeof *resources; i++) {
        struct rlimit limit;
        succeeded &= getrlimit(resources[i], &limit) == 0 &&
                     setrlimit(resources[i], &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
    }
    return succeeded;
}

gasnett_sighandlerfn_t gasnett_reghandler(int number, gasnett_sighandlerfn_t handler) {
    const gasnett_sighandlerfn_t previous = signal(number, handler);
    if (previous == SIG_ERR)
        gasnett_fatalerror("could not catch signal %d: %s", number, strerror(errno));
    return previous;
}

void gasnett_flush_streams(void) { fflush(NULL); }

void gasnett_killmyprocess(int status) { _exit(status); }

void gasnett_fatalerror(const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "fatal error: %s\n", text);
    fflush(NULL);
    abort();
}

int gasnett_print_backtrace(int fd) {
    if (&gasnett_backtrace_user && gasnett_backtrace_user.fnp && gasnett_backtrace_user.fnp(fd) == 0)
        return 0;
    void *frames[128];
    backtrace_symbols_fd(frames, backtrace(frames, sizeof frames / sizeof *frames), fd);
    return 0;
}

/* FNV-1a. */
uint64_t gasnett_checksum(const void *start, int bytes) {
    uint64_t sum = 0xcbf29ce484222325;
    for (int i = 0; i < bytes; i++)
        sum = (sum ^ ((const unsigned char *)start)[i]) * 0x100000001b3;
    return sum;
}

size_t gasnett_count0s(const void *start, size_t bytes) {
    size_t count = 0;
    for (size_t i = 0; i < bytes; i++)
        count += ((const char *)start)[i] == 0;
    return count;
}

size_t gasnett_count0s_copy(void *dest, const void *source, size_t bytes) {
    return bytes == 0 ? 0 : gasnett_count0s(memcpy(dest, source, bytes), bytes);
}

int gasnett_count0s_uint64_t(uint64_t word) { return (int)gasnett_count0s(&word, sizeof word); }
