/* global_exit STATUS CALLER OTHERS: the last PE ends the job, while the others are busy.
 * CALLER is main, thread, nested or everyone; in the last, each PE adds its number to STATUS. */
#include "conformance/check.h"
#include <pthread.h>
#include <unistd.h>

static long lock, never;
static int status;

static void *end_the_job(void *unused)
{
    (void)unused;
    printf("unflushed and unfinished");
    shmem_global_exit(status);
}

static void stay_busy(const char *how)
{
    if (strcmp(how, "barrier") == 0)
        shmem_barrier_all();
    else if (strcmp(how, "wait") == 0)
        shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
    else if (strcmp(how, "lock") == 0)
        shmem_set_lock(&lock);
    else if (strcmp(how, "malloc") == 0)
        shmem_malloc(8);
    else if (strcmp(how, "finalize") == 0)
        shmem_finalize();
    else if (strcmp(how, "put") == 0)
        for (;;)
            shmem_long_p(&never, 0, npes - 1);
    else if (strcmp(how, "compute") == 0)
        while (*(volatile long *)&never == 0)
            continue;
    else if (strcmp(how, "sleep") == 0)
        for (;;)
            pause();
}

int main(int argc, char **argv)
{
    int provided;
    CHECK(argc == 4 && shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
    find_neighbours();
    status = atoi(argv[1]);
    const char *caller = argv[2], *how = argv[3];
    if (strcmp(caller, "nested") == 0)
        shmem_init();
    if (me == npes - 1)
        shmem_set_lock(&lock);
    shmem_barrier_all();

    if (strcmp(caller, "everyone") == 0)
        shmem_global_exit(status + me);
    if (me == npes - 1) {
        pthread_t thread;
        dawdle(10000);
        if (strcmp(caller, "thread") != 0)
            end_the_job(NULL);
        CHECK(pthread_create(&thread, NULL, end_the_job, NULL) == 0);
        if (strcmp(how, "barrier") == 0)
            how = "wait"; /* Joining the barrier would release the others. */
    }
    stay_busy(how);
    fprintf(stderr, "PE %d outlived shmem_global_exit\n", me);
    return 99;
}
