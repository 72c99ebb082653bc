// A condition variable hands a completed put from one thread to another.
// kind: race; pes: 2; needs: oshrun --check
#include <pthread.h>
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long x;
static int written;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static void *write_x(void *unused) {
    shmem_long_p(&x, 1, 1); // FAULT
    shmem_quiet();
    pthread_mutex_lock(&mutex);
    written = 1;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&mutex);
    return unused;
}

int main(void) {
    int provided;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    int me = shmem_my_pe();
    if (me == 0) {
        pthread_t writer;
        pthread_mutex_lock(&mutex);
        pthread_create(&writer, NULL, write_x, NULL);
#if FAULTY
        usleep(20000);
#else
        while (!written)
            pthread_cond_wait(&changed, &mutex);
#endif
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
        pthread_mutex_unlock(&mutex);
        pthread_join(writer, NULL);
    }
    shmem_finalize();
    return 0;
}
