// After a barrier of threads, one thread's quiet completes another's put. Before it, it does not.
// kind: race; pes: 2; needs: oshrun --check
#include <pthread.h>
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long x;
static pthread_barrier_t barrier;

static void *write_x(void *unused) {
    shmem_long_p(&x, 1, 1); // FAULT
    pthread_barrier_wait(&barrier);
    return unused;
}

int main(void) {
    int provided;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    int me = shmem_my_pe();
    if (me == 0) {
        pthread_t writer;
        pthread_barrier_init(&barrier, NULL, 2);
        pthread_create(&writer, NULL, write_x, NULL);
#if FAULTY
        usleep(20000);
        shmem_quiet();
        pthread_barrier_wait(&barrier);
#else
        pthread_barrier_wait(&barrier);
        shmem_quiet();
#endif
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
        pthread_join(writer, NULL);
    }
    shmem_finalize();
    return 0;
}
