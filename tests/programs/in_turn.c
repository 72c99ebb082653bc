/* Runs the programs that the arguments name, each linked in with its `main` renamed. Several run in
 * one job, which spares them the start of a network each. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <shmem.h>
#include <stdio.h>

static int run(const char *name) {
    int (*program)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, name);
    if (program != NULL) return program();
    fprintf(stderr, "there is no program %s\n", name);
    return 1;
}

int main(int argc, char **argv) {
    if (argc == 2) return run(argv[1]);
    int provided, status = 0;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    for (int i = 1; i < argc; i++) {
        status |= run(argv[i]);
        shmem_barrier_all();
    }
    shmem_finalize();
    return status;
}
