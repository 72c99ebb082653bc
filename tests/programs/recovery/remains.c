/* remains SCENARIO REPAIRS: PE 1 dies again and again, and PE 0 looks at what the repairs leave. */
#define _GNU_SOURCE
#include "common.h"

#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

static int repairs;
static long repaired, synchronizer[SHMEM_BARRIER_SYNC_SIZE];
static shmem_team_t team, lonely;

static void on_message(shmemx_am_token_t token, void *payload, size_t bytes, void *unused) {
    (void)token, (void)payload, (void)bytes, (void)unused;
}

/* Uses everything that a repair replaces, and then has one. */
static void repair_after(void (*interlude)(void)) {
    shmem_team_sync(team);
    shmem_team_sync(SHMEMX_TEAM_NUMA);
    shmem_barrier(0, 0, shmem_n_pes(), synchronizer);
    for (int pe = 0; pe < shmem_n_pes(); pe++) shmemx_am_request(0, NULL, 0, pe);
    shmemx_am_quiet();
    shmemx_checkpoint();
    lose(1);
    await_error();
    if (interlude) interlude();
    CHECK(shmemx_ftreplace() == 0);
    repaired++;
}

static long allocated(void) {
    const struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd);
}

static long shared_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    long count = 0;
    while (fgets(line, sizeof line, maps)) count += strstr(line, "/memfd:") != NULL;
    fclose(maps);
    return count;
}

/* The bytes that are committed in the node's memory file. */
static long shared_bytes(void) {
    for (int fd = 0; fd < 1024; fd++) {
        char link[64], target[64] = "";
        struct stat file;
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, "/memfd:farside ") && fstat(fd, &file) == 0)
            return file.st_blocks * 512;
    }
    CHECK(!"the node's file is open");
    return 0;
}

static int by_value(const void *a, const void *b) {
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

/* A leak raises the last quarter's median above the second's. Single samples stray either way. */
static long growth(long *samples) {
    const int quarter = repairs / 4, middle = (quarter - 1) / 2;
    long *const second = samples + quarter, *const last = samples + 3 * quarter;
    qsort(second, (size_t)quarter, sizeof *samples, by_value);
    qsort(last, (size_t)quarter, sizeof *samples, by_value);
    return last[middle] - second[middle];
}

static void stays_level(void) {
    long bytes[repairs], mappings[repairs], shared[repairs];
    while (repaired < repairs) {
        /* A neighbour that ran ahead would commit pages. Two rounds touch all of the barrier's own. */
        shmem_barrier_all(), shmem_barrier_all();
        bytes[repaired] = allocated();
        mappings[repaired] = shared_mappings();
        shared[repaired] = shared_bytes();
        shmem_barrier_all();
        repair_after(NULL);
    }
    if (shmem_my_pe() == 0)
        printf("grew by %ld bytes, %ld mappings and %ld shared bytes\n", growth(bytes),
               growth(mappings), growth(shared));
}

static pthread_t thread;
static _Atomic int thread_id;
static _Atomic double busy_before_call = -1;
static sem_t has_stopped, may_go_on;

static void stop(int signal) {
    (void)signal;
    sem_post(&has_stopped);
    sem_wait(&may_go_on);
}

static double busy_seconds(pthread_t of) {
    clockid_t clock;
    struct timespec time;
    CHECK(pthread_getcpuclockid(of, &clock) == 0 && clock_gettime(clock, &time) == 0);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *wait_in_vain(void *unused) {
    thread_id = (int)syscall(SYS_gettid);
    busy_before_call = busy_seconds(pthread_self());
    CHECK(shmem_team_sync(lonely) != 0);
    return unused;
}

static int thread_is_asleep(void) {
    char path[64], status[512] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread_id);
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    const int is_asleep = fgets(status, sizeof status, file) && strstr(status, ") S ");
    fclose(file);
    return is_asleep;
}

static int thread_is_spinning(void) {
    return busy_before_call >= 0 && busy_seconds(thread) > busy_before_call + 0.002;
}

static void release_thread(void) {
    if (shmem_my_pe() != 0) return;
    sem_post(&may_go_on);
    pthread_join(thread, NULL);
}

static void stall_thread(void) {
    if (shmem_my_pe() != 0) return;
    sem_init(&has_stopped, 0, 0), sem_init(&may_go_on, 0, 0);
    signal(SIGUSR1, stop);
    CHECK(pthread_create(&thread, NULL, wait_in_vain, NULL) == 0);
    while (!thread_is_asleep() && !thread_is_spinning()) usleep(200);
    pthread_kill(thread, SIGUSR1);
    sem_wait(&has_stopped);
}

/* A thread misses the repairs in the middle of a call, and then looks at its team again. */
static void stops_a_thread(void) {
    stall_thread();
    while (repaired < repairs) repair_after(NULL);
    const long held = shared_mappings();
    if (repaired == repairs) repair_after(release_thread);
    while (repaired < repairs + 3) repair_after(NULL);
    if (shmem_my_pe() == 0) CHECK(shared_mappings() <= held - repairs);
}

static void die_then_join(void *unused) {
    (void)unused;
    shmem_barrier_all();
    if (shmem_my_pe() == 1 && shmemx_pe_my_incarnation() <= repairs) raise(SIGKILL);
    shmem_barrier_all();
    release_thread();
    shmemx_checkpoint();
}

/* Likewise in a resilient run, where the thread wakes in a job that is healthy again. */
static void stops_a_thread_in_a_run(void) {
    stall_thread();
    CHECK(shmemx_run_resilient(die_then_join, NULL) == 0);
}

static long *guarded;

static void stop_at_fault(int signal) {
    mprotect(guarded, (size_t)getpagesize(), PROT_READ | PROT_WRITE);
    stop(signal);
}

static void *reduce_in_vain(void *unused) {
    static long total;
    CHECK(shmem_long_sum_reduce(lonely, &total, guarded, 1) != 0);
    return unused;
}

/* The thread stops as it reads its source: it has its team, and has yet to begin its wait. */
static void stops_a_thread_before_its_wait(void) {
    static char room[2 << 16];
    if (shmem_my_pe() == 0) {
        guarded = (long *)(room + -(uintptr_t)room % (1 << 16));
        sem_init(&has_stopped, 0, 0), sem_init(&may_go_on, 0, 0);
        signal(SIGSEGV, stop_at_fault);
        CHECK(mprotect(guarded, (size_t)getpagesize(), PROT_NONE) == 0);
        CHECK(pthread_create(&thread, NULL, reduce_in_vain, NULL) == 0);
        sem_wait(&has_stopped);
    }
    CHECK(shmemx_run_resilient(die_then_join, NULL) == 0);
}

enum { CALLERS = 6 };
static pthread_t callers[CALLERS];
static _Atomic int are_calling;

enum { FAR_WORDS = 32768 };
static long far[FAR_WORDS];
static uint64_t far_signal;

static void move_words(long *near, int pe) {
    shmem_long_atomic_add(far, 1, pe);
    *near = shmem_long_g(far, pe);
}

static void send_messages(long *near, int pe) {
    shmemx_am_request(0, near, 4096, pe);
    if (pe == 0) shmemx_am_quiet();
}

static void move_blocks(long *near, int pe) {
    shmem_long_put(far, near, FAR_WORDS, pe);
    shmem_long_get(near, far, FAR_WORDS, pe);
    shmem_long_iput(far, near, 2, 1, 512, pe);
    shmem_long_iget(near, far, 1, 2, 512, pe);
}

static void move_later(long *near, int pe) {
    shmem_long_put_signal_nbi(far, near, 64, &far_signal, 1, SHMEM_SIGNAL_ADD, pe);
    shmem_fence();
    shmem_long_get_nbi(near + 64, far, FAR_WORDS / 2, pe);
    shmem_long_atomic_fetch_add_nbi(near + FAR_WORDS - 1, far, 1, pe);
    shmem_pe_quiet(&pe, 1);
    shmem_quiet();
}

static void make_requests(long *near, int pe) {
    shmemx_request_t requests[3];
    shmemx_putmem_nb(far, near, 8, pe, &requests[0]);
    shmemx_getmem_nb(near + 1, far, 4096, pe, &requests[1]);
    shmemx_quiet_nbi(&requests[2]);
    shmemx_request_wait_all(3, requests);
}

static void *keep_calling(void *number) {
    static void (*const kinds[CALLERS])(long *, int) = {move_words,  send_messages, send_messages,
                                                        move_blocks, move_later,    make_requests};
    static long near[CALLERS][FAR_WORDS];
    for (int pe = 0; are_calling; pe = (pe + 1) % shmem_n_pes())
        kinds[(intptr_t)number](near[(intptr_t)number], pe);
    return NULL;
}

static void stall_briefly(int signal) {
    (void)signal;
    nanosleep(&(struct timespec){.tv_nsec = 20 * 1000 * 1000}, NULL);
}

static void *stall_callers(void *unused) {
    for (int i = 0; are_calling; i = (i + 1) % CALLERS) pthread_kill(callers[i], SIGUSR1), usleep(3500);
    return unused;
}

static void die_among_callers(void *unused) {
    (void)unused;
    if (are_calling) {
        are_calling = 0;
        pthread_join(thread, NULL);
        for (int i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);
    }
    repaired++;
    shmemx_checkpoint();
    if (repaired > repairs) return;
    are_calling = shmem_my_pe() != 1;
    for (int i = 0; are_calling && i < CALLERS; i++)
        CHECK(pthread_create(&callers[i], NULL, keep_calling, (void *)(intptr_t)i) == 0);
    if (are_calling) CHECK(pthread_create(&thread, NULL, stall_callers, NULL) == 0);
    shmem_barrier_all();
    if (shmem_my_pe() == 1) raise(SIGKILL);
    shmem_barrier_all();
}

/* Threads call all through each repair, and stall wherever they are until it may be over. */
static void calls_throughout_in_a_run(void) {
    signal(SIGUSR1, stall_briefly);
    CHECK(shmemx_run_resilient(die_among_callers, NULL) == 0);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        {"stays_level", stays_level},
        {"stops_a_thread", stops_a_thread},
        {"stops_a_thread_in_a_run", stops_a_thread_in_a_run},
        {"stops_a_thread_before_its_wait", stops_a_thread_before_its_wait},
        {"calls_throughout_in_a_run", calls_throughout_in_a_run},
    };
    int provided;
    shmem_ctx_t context;
    shmemx_register_crash_handler(breaking);
    shmemx_am_register(0, on_message, NULL);
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    CHECK(argc == 3);
    repairs = atoi(argv[2]);
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &team) == 0);
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &lonely) == 0);
    CHECK(shmem_team_create_ctx(team, 0, &context) == 0);
    /* Checkpoints of something new keep the job from being given up. */
    shmemx_protect("repaired", &repaired, sizeof repaired);
    repaired = shmemx_pe_my_incarnation() - 1;
    if (repaired > 0 && !strstr(argv[1], "in_a_run")) CHECK(shmemx_ftreplace() == 0);
    return run_scenario(scenarios, argv[1]);
}
