// The stores of `library.c` race with a get, unless there is an argument.
#include <shmem.h>

void fill(long *values, int count);

int main(int argc, char **argv) {
    static long values[100];
    (void)argv;
    shmem_init();
    if (shmem_my_pe() == 0) fill(values, 100);
    if (argc > 1) shmem_barrier_all();
    if (shmem_my_pe() == 1) shmem_long_g(&values[99], 0);
    shmem_finalize();
    return 0;
}
