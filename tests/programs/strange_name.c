// Makes a mistake in a file whose name would colour a terminal.
#include <shmem.h>
#include <string.h>

static long word;

int main(int argc, char **argv) {
    shmem_init();
    int pe = argc > 1 && strcmp(argv[1], "race") == 0 ? 0 : shmem_n_pes();
#line 1 "\033[31m\n.c"
    shmem_long_p(&word, 1, pe);
    shmem_finalize();
    return 0;
}
