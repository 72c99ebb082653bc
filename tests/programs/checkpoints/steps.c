/* Takes a checkpoint after each step of a computation in which every PE's state depends on all the
 * others' and on all earlier steps. Arguments of the form NAME=NUMBER set the variables below. */
#include "../conformance/check.h"

#include <shmemx.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static long steps = 6, words = 1000, renamed;
/* After this step's checkpoint, PE 0 says so and waits for a line of input. */
static long pause_at = -1;
/* Masks of PEs. In step `at` they die, or their nodes do; `then` loses nodes at the next try. */
static long at = -1, die, die_saving, die_restoring, lose, then, die_always;
/* Each try has a victim that dies within 20 ms, until that has had so many incarnations. */
static long timed_deaths;

static long step;
static uint64_t *shared, *own;
static int supervisor;
static timer_t timer;

static bool is_in(long mask, int pe) { return mask >> pe & 1; }

static void die_now(int unused)
{
    (void)unused;
    raise(SIGKILL);
}

/* Makes the library's own copy fault, half way through the private region. */
static void lay_trap(int protection)
{
    signal(SIGSEGV, die_now);
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    CHECK(mprotect((void *)((uintptr_t)(own + words / 2) & -page), page, protection) == 0);
}

/* The supervisors are stopped first, so that no repair can come between their deaths. */
static void lose_nodes(long mask)
{
    int victims[MAX_PES], count = 0;
    for (int pe = 0; pe < npes; pe++)
        if (is_in(mask, pe))
            victims[count++] = shmem_int_g(&supervisor, pe);
    for (int i = 0; i < 2 * count; i++) {
        CHECK(victims[i % count] > 1);
        kill(victims[i % count], i < count ? SIGSTOP : SIGKILL);
    }
    /* Their PEs may live long enough to finish another checkpoint, unless this one stays out. */
    static int never;
    if (count > 0)
        shmem_int_wait_until(&never, SHMEM_CMP_NE, 0);
}

static void set_timer(long microseconds)
{
    struct itimerspec setting = {.it_value.tv_nsec = microseconds * 1000};
    CHECK(timer_settime(timer, 0, &setting, NULL) == 0);
}

static void advance(void)
{
    uint64_t theirs = shmem_uint64_g(&shared[step % words], right);
    shmem_barrier_all();
    for (long i = 0; i < words; i++) {
        shared[i] = shared[i] * 6364136223846793005u + (own[i] >> 7) + theirs;
        own[i] += shared[i] ^ (uint64_t)step;
    }
    step++;
}

static void misbehave(int tries)
{
    bool is_first = tries == 1 && shmemx_pe_my_incarnation() == 1;
    if (is_in(die_always, me))
        die_now(0);
    if (is_first && is_in(die, me))
        die_now(0);
    if (is_first && is_in(die_saving, me))
        lay_trap(PROT_NONE);
    if (is_first && is_in(die_restoring, me))
        lay_trap(PROT_READ);
    /* The last PE does it, whose own node is never lost. */
    if (me == npes - 1 && shmemx_pe_my_incarnation() == 1 && tries <= 2)
        lose_nodes(tries == 1 ? lose : then);
}

static void body(void *unused)
{
    static int tries;
    (void)unused;
    tries++;
    if (me == 0)
        printf("from step %ld\n", step);
    bool is_victim = step % npes == me && shmemx_pe_my_incarnation() <= timed_deaths;
    if (is_victim)
        set_timer(1 + (me * 7919 + shmemx_pe_my_incarnation() * 10007) % 20000);
    if (die_always)
        shmemx_checkpoint();
    while (step < steps) {
        advance();
        if (step == at)
            misbehave(tries);
        if (step == at && die_restoring)
            shmem_barrier_all();
        shmemx_checkpoint();
        if (step == pause_at && tries == 1 && me == 0 && shmemx_pe_my_incarnation() == 1) {
            puts("paused");
            CHECK(getchar() == '\n');
        }
    }
    if (is_victim)
        die_now(0);
}

static void configure(const char *argument)
{
#define SETTING(name) sscanf(argument, #name "=%li", &name) == 1
    CHECK(SETTING(steps) || SETTING(words) || SETTING(renamed) || SETTING(pause_at) ||
          SETTING(at) || SETTING(die) || SETTING(die_saving) || SETTING(die_restoring) ||
          SETTING(lose) || SETTING(then) || SETTING(die_always) || SETTING(timed_deaths));
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        configure(argv[i]);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    start();
    supervisor = getppid();
    size_t bytes = (size_t)words * sizeof *own;
    shared = shmem_calloc(1, bytes);
    own = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(shared && own != MAP_FAILED);
    for (long i = 0; i < words; i++)
        own[i] = (uint64_t)(i + me * words) << 20;
    shmemx_protect("step", &step, sizeof step);
    shmemx_protect("shared", shared, bytes);
    shmemx_protect(renamed ? "mine" : "own", own, bytes);
    CHECK(shmemx_run_resilient(body, NULL) == 0);

    static uint64_t digest, total;
    for (long i = 0; i < words; i++)
        digest = digest * 31 + shared[i] + own[i] * (uint64_t)(me + 2);
    shmem_uint64_xor_reduce(SHMEM_TEAM_WORLD, &total, &digest, 1);
    if (me == 0)
        printf("result %016lx\n", (unsigned long)total);
    shmem_finalize();
    return 0;
}
