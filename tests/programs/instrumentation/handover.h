// Two threads put to one word. A program passes the turn from the first to the second in the way
// that its first argument names. With a second argument, the first thread puts too late.
#include <shmem.h>
#include <stdbool.h>
#include <string.h>

static long word;
static bool is_late;
static const char *way;

static bool by(const char *name) { return strcmp(way, name) == 0; }

static void put(void) {
    shmem_long_p(&word, 1, shmem_my_pe());
    shmem_quiet();
}

static void before_passing(void) {
    if (!is_late) put();
}

static void after_passing(void) {
    if (is_late) put();
}

static void begin(int argc, char **argv) {
    int provided;
    way = argv[1];
    is_late = argc > 2;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
}
