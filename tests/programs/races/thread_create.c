// A new thread comes after what its creator did before pthread_create, and nothing later.
// kind: race; pes: 2; needs: oshrun --check
#include <pthread.h>
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

static long x;

static void *read_x(void *unused) {
    usleep(20000);
    printf("%ld\n", shmem_long_g(&x, 1)); // FAULT
    return unused;
}

int main(void) {
    int provided;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    int me = shmem_my_pe();
    if (me == 0) {
        pthread_t reader;
#if FAULTY
        pthread_create(&reader, NULL, read_x, NULL);
#endif
        shmem_long_p(&x, 1, 1); // FAULT
        shmem_quiet();
#if !FAULTY
        pthread_create(&reader, NULL, read_x, NULL);
#endif
        pthread_join(reader, NULL);
    }
    shmem_finalize();
    return 0;
}
