// A barrier orders the thread that calls it, and not the PE's other threads.
// kind: race; pes: 2; needs: oshcc --check
#include <pthread.h>
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long x;

static void *read_x(void *unused) {
    usleep(20000);
    printf("%ld\n", x); // FAULT
    return unused;
}

int main(void) {
    int provided;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    int me = shmem_my_pe();
    if (me == 0) {
        shmem_long_p(&x, 1, 1); // FAULT
        shmem_barrier_all();
    } else {
        pthread_t reader;
#if FAULTY
        pthread_create(&reader, NULL, read_x, NULL);
        shmem_barrier_all();
#else
        shmem_barrier_all();
        pthread_create(&reader, NULL, read_x, NULL);
#endif
        pthread_join(reader, NULL);
    }
    shmem_finalize();
    return 0;
}
