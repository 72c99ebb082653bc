/* Touches a few pages of a 4 GiB array, and prints the peak KiB of this PE and the KiB shared. */
#define _GNU_SOURCE
#include "symmetric.h"
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORDS (1L << 29)
static long sparse[WORDS];

/* Pages of a memory file cost memory even if nobody maps them. The launcher holds it open. */
static long shared_kib(void) {
    long total = 0;
    for (int fd = 0; fd < 1024; fd++) {
        char path[64], target[256] = "";
        struct stat file;
        snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)getppid(), fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "/memfd:") &&
            stat(path, &file) == 0)
            total += file.st_blocks / 2;
    }
    return total;
}

int main(void) {
    sparse[WORDS / 2] = 6;
    shmem_init();
    check_symmetric(&sparse[0], 0, "the first word");
    check_symmetric(&sparse[WORDS / 2], 6, "the middle word");
    check_symmetric(&sparse[WORDS - 1], 0, "the last word");
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld %ld\n", usage.ru_maxrss, shared_kib());
    shmem_finalize();
    return 0;
}
