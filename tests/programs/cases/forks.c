/* A child process has a private snapshot of its PE's memory, and no part in the job.
 * With an argument, the library starts by start_pes, whose exit handler a child must not run. */
#include "conformance/check.h"
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORDS = 1 << 18, CHILD_STATUS = 42 };

static volatile int initialised = 1, zeroed[WORDS], *heap;
static int untouched[WORDS], inbox;

static void store_everywhere(int value)
{
    initialised = zeroed[0] = zeroed[WORDS - 1] = value;
    if (heap)
        heap[0] = heap[WORDS - 1] = value;
}

static bool everywhere_is(int value)
{
    return initialised == value && zeroed[0] == value && zeroed[WORDS - 1] == value &&
           (!heap || (heap[0] == value && heap[WORDS - 1] == value));
}

static int status_of(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

static bool exited_with(int status, int code)
{
    return WIFEXITED(status) && WEXITSTATUS(status) == code;
}

/* The parent stores before the child looks, and the child before the parent does. */
static void fork_and_diverge(int generations, void (*leave)(int))
{
    int go[2];
    char byte = 0;
    CHECK(pipe(go) == 0);
    store_everywhere(10);
    pid_t child = fork();
    if (child == 0) {
        bool good = read(go[0], &byte, 1) == 1 && everywhere_is(10) && untouched[WORDS / 2] == 0;
        if (generations > 1)
            fork_and_diverge(generations - 1, leave);
        store_everywhere(20);
        *(volatile int *)&untouched[WORDS / 2] = 1;
        leave(good && everywhere_is(20) ? CHILD_STATUS : 1);
    }
    store_everywhere(30);
    CHECK(write(go[1], &byte, 1) == 1);
    CHECK(exited_with(status_of(child), CHILD_STATUS));
    CHECK(everywhere_is(30) && *(volatile int *)&untouched[WORDS / 2] == 0);
    close(go[0]);
    close(go[1]);
}

static void children_are_private(void)
{
    fork_and_diverge(1, _exit);
    fork_and_diverge(1, exit);
    fork_and_diverge(2, exit);
}

static void *forking_thread(void *unused)
{
    DOING("a thread that forks");
    children_are_private();
    return unused;
}

static void from_a_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, forking_thread, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

static void a_killed_child_is_no_crash(void)
{
    pid_t child = fork();
    if (child == 0)
        raise(SIGKILL);
    int status = status_of(child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void other_programs_run(void)
{
    CHECK(exited_with(system("exit 7"), 7));

    char line[16];
    FILE *output = must(popen("echo hello", "r"));
    CHECK(fgets(line, sizeof line, output) && strcmp(line, "hello\n") == 0 && pclose(output) == 0);

    pid_t child;
    char *words[] = {"sh", "-c", "exit 9", NULL};
    CHECK(posix_spawnp(&child, "sh", NULL, NULL, words, environ) == 0);
    CHECK(exited_with(status_of(child), 9));
}

/* The descriptors of the job's memory would keep it alive. Until shmem_init they do survive exec,
 * since the program may yet start itself again. */
static void other_programs_get_no_descriptor(void)
{
    CHECK(exited_with(system("ls -l /proc/self/fd/ | grep -q memfd:"), 1));
}

/* Here only a peer has touched the pages. */
static void children_see_what_peers_put(void)
{
    static int global[WORDS];
    shmem_int_p(&global[WORDS / 2], 5, right);
    shmem_int_p((int *)&heap[WORDS / 2], 6, right);
    shmem_barrier_all();
    pid_t child = fork();
    if (child == 0)
        _exit(global[WORDS / 2] == 5 && heap[WORDS / 2] == 6 ? CHILD_STATUS : 1);
    CHECK(exited_with(status_of(child), CHILD_STATUS));
}

/* No update that arrives during a fork is lost. */
static void peers_keep_writing(void)
{
    enum { UPDATES = 5000 };
    static long count;
    for (int i = 0; i < UPDATES; i++) {
        shmem_long_atomic_inc(&count, 0);
        if (me == 0 && i % 1000 == 0)
            fork_and_diverge(1, _exit);
        if (me != 0 && i % 50 == 0)
            dawdle(50);
    }
    shmem_barrier_all();
    CHECK(shmem_long_g(&count, 0) == npes * UPDATES);
}

static void memory_is_still_symmetric(void)
{
    shmem_int_p(&inbox, me + 1, right);
    shmem_int_p((int *)heap, me + 1, right);
    shmem_barrier_all();
    CHECK(inbox == left + 1 && *heap == left + 1);
}

int main(int argc, char **argv)
{
    if (!getenv("RESTARTED")) {
        CHECK(setenv("RESTARTED", "1", 1) == 0);
        inbox = 99; /* Must not outlive this image. */
        CHECK(execv("/proc/self/exe", argv) == 0);
    }
    CHECK(inbox != 99);
    bool old_style = argc > 1;
    int provided;
    DOING("before the library starts");
    children_are_private();
    other_programs_run();

    if (old_style)
        start_pes(0);
    else
        CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
    find_neighbours();
    heap = must(shmem_malloc(WORDS * sizeof *heap));
    RUN(children_are_private);
    if (!old_style)
        RUN(from_a_thread);
    RUN(a_killed_child_is_no_crash);
    RUN(other_programs_run);
    RUN(other_programs_get_no_descriptor);
    RUN(children_see_what_peers_put);
    RUN(peers_keep_writing);
    RUN(memory_is_still_symmetric);

    if (!old_style) {
        shmem_finalize();
        heap = NULL;
        DOING("after the library stops");
        children_are_private();
    }
    return passed();
}
