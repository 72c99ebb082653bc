#ifndef EXPECT_H
#define EXPECT_H

#include <shmem.h>
#include <stdio.h>

static inline void expect(int holds, const char *what, const char *function) {
    if (holds)
        return;
    fprintf(stderr, "%s: expected %s\n", function, what);
    shmem_global_exit(1);
}

#define EXPECT(condition) expect(condition, #condition, __func__)

#endif
