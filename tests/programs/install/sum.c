/* Prints the sum of 1 to the number of PEs, and its arguments. With "wait", it first says so and
 * waits for a line. With "stray", it makes a mistake. It is C and C++ alike. */
#include <shmem.h>
#include <stdio.h>
#include <string.h>

static long sum;

int main(int argc, char **argv) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0 && argc > 1 && strcmp(argv[1], "wait") == 0) {
        puts("waiting");
        fflush(stdout);
        if (getchar() != '\n') shmem_global_exit(1);
    }
    if (argc > 1 && strcmp(argv[1], "stray") == 0) shmem_long_p(&sum, 1, 99);
    shmem_long_atomic_add(&sum, me + 1, 0);
    shmem_barrier_all();
    if (me == 0) {
        printf("sum %ld", sum);
        for (int a = 1; a < argc; a++) printf(" [%s]", argv[a]);
        putchar('\n');
    }
    shmem_finalize();
    return 0;
}
