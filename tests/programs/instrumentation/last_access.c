// PE 0 races with an atomic, and then fails as its argument says, with no other call between.
#include <shmem.h>
#include <stdlib.h>
#include <string.h>

static long flag;

int main(int argc, char **argv) {
    (void)argc;
    shmem_init();
    if (shmem_my_pe() == 1) {
        shmem_long_atomic_set(&flag, 1, 0);
        shmem_barrier_all();
    }
    while (!*(volatile long *)&flag) continue;
    if (!strcmp(argv[1], "abort")) abort();
    if (!strcmp(argv[1], "global_exit")) shmem_global_exit(3);
    return 3;
}
