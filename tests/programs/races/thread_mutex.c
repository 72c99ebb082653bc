// Two threads put to one word, each under a mutex. It must be the same mutex.
// kind: race; pes: 2; needs: oshrun --check
#include <pthread.h>
#include <shmem.h>

static long x;
static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

static void *write_x(void *mutex) {
    pthread_mutex_lock(mutex);
    shmem_long_p(&x, 1, 1); // FAULT
    shmem_quiet();
    pthread_mutex_unlock(mutex);
    return NULL;
}

int main(void) {
    int provided;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    int me = shmem_my_pe();
    if (me == 0) {
        pthread_t first, second;
        pthread_create(&first, NULL, write_x, &mutexes[0]);
#if FAULTY
        pthread_create(&second, NULL, write_x, &mutexes[1]);
#else
        pthread_create(&second, NULL, write_x, &mutexes[0]);
#endif
        pthread_join(first, NULL);
        pthread_join(second, NULL);
    }
    shmem_finalize();
    return 0;
}
