// A barrier completes the put of a thread that has been joined, but not of one that is still
// running.
// kind: race; pes: 2; needs: oshrun --check
#include <pthread.h>
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long x;

static void *write_x(void *unused) {
    shmem_long_p(&x, 1, 1); // FAULT
    return unused;
}

int main(void) {
    int provided;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    int me = shmem_my_pe();
    if (me == 0) {
        pthread_t writer;
        pthread_create(&writer, NULL, write_x, NULL);
#if FAULTY
        usleep(20000);
        shmem_barrier_all();
        pthread_join(writer, NULL);
#else
        pthread_join(writer, NULL);
        shmem_barrier_all();
#endif
    } else {
        shmem_barrier_all();
        printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    }
    shmem_finalize();
    return 0;
}
