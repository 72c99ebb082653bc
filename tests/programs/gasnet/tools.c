/* gasnet_tools.h by itself. With an argument, it reads that variable as a size. */
#include <gasnet_tools.h>

#include <signal.h>

#define CHECK(condition) ((condition) ? (void)0 : gasnett_fatalerror("line %d: %s", __LINE__, #condition))

static gasnett_atomic64_t wide = gasnett_atomic64_init(UINT32_MAX);
static volatile sig_atomic_t caught, traced;

static void on_signal(int number) { caught = number; }
static int trace(int fd) { return traced = fd, 0; }
gasnett_backtrace_type_t gasnett_backtrace_user = {"OWN", trace, 1};

static void *count(void *argument) {
    gasnett_set_affinity((int)(uintptr_t)argument);
    for (int i = 0; i < 100000; i++)
        gasnett_atomic64_increment(&wide, GASNETT_ATOMIC_MB_POST);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc > 1)
        return printf("%" PRId64 "\n", gasnett_getenv_int_withdefault(argv[1], 5, 1024)) < 0;
    const gasnett_tick_t start = gasnett_ticks_now();
    const uint64_t wall = gasnett_gettimeofday_us();
    CHECK(gasnett_nsleep(2000000) == 0 && gasnett_ticks_to_us(gasnett_ticks_now() - start) >= 2000);
    CHECK(gasnett_gettimeofday_us() > wall && gasnett_tick_granularityus() > 0 && gasnett_tick_overheadus() > 0);

    pthread_t other;
    CHECK(pthread_create(&other, NULL, count, (void *)1) == 0);
    count(NULL);
    pthread_join(other, NULL);
    CHECK(gasnett_atomic64_read(&wide, GASNETT_ATOMIC_ACQ) == UINT32_MAX + UINT64_C(200000));
    gasnett_atomic_t word = gasnett_atomic_init(1);
    CHECK(gasnett_atomic_decrement_and_test(&word, 0) && gasnett_atomic_signed(gasnett_atomic_subtract(&word, 2, 0)) == -2);
    CHECK(!gasnett_atomic_compare_and_swap(&word, 0, 7, 0) && gasnett_atomic_compare_and_swap(&word, UINT32_MAX - 1, 7, 0));
    CHECK(gasnett_atomic_swap(&word, 9, 0) == 7 && gasnett_atomic_add(&word, 1, 0) == 10);

    char text[32];
    CHECK(gasnett_parse_int("1.5 mb", 1) == 3 << 19 && gasnett_parse_int("2", 1024) == 2048);
    CHECK(gasnett_parse_int("-0x10", 0) == -16 && gasnett_parse_int("010", 0) == 10);
    CHECK(!strcmp(gasnett_format_number(3 << 20, text, sizeof text, 1), "3 MB"));
    CHECK(!strcmp(gasnett_format_number(1025, text, sizeof text, 1), "1025 B"));
    gasnett_setenv("SETTING", "3/8");
    CHECK(gasnett_getenv_dbl_withdefault("SETTING", 1) == 0.375);
    gasnett_setenv("SETTING", "No");
    CHECK(!gasnett_getenv_yesno_withdefault("SETTING", 1) && !gasnett_verboseenv());
    gasnett_unsetenv("SETTING");
    CHECK(!strcmp(gasnett_getenv_withdefault("SETTING", "none"), "none"));

    char *const page = gasnett_mmap(GASNETT_PAGESIZE);
    CHECK(gasnett_count0s_copy(page, "a\0b", 4) == 2 && gasnett_count0s(page, 10) == 8);
    CHECK(gasnett_count0s_uint32_t(0x100) == 3 && gasnett_checksum("ab", 2) != gasnett_checksum("ba", 2));
    CHECK(gasnett_cpu_count() > 0 && gasnett_getPhysMemSz(1) > 1 << 20 && *gasnett_gethostname());
    CHECK(gasnett_reghandler(SIGUSR1, on_signal) == SIG_DFL && raise(SIGUSR1) == 0 && caught == SIGUSR1);
    CHECK(gasnett_maximize_rlimits() && gasnett_print_backtrace(2) == 0 && traced == 2);
    puts("done");
    gasnett_flush_streams();
    gasnett_killmyprocess(0);
}
