// PE 0 uses its memory in many ways while PE 1 puts to all of it. Each marked line races with that
// put, unless there is an argument, which adds a barrier.
#define _GNU_SOURCE
#include <assert.h>
#include <shmem.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct record {
    long fields[40];
};

struct __attribute__((packed)) crooked {
    char before;
    int value;
};

struct area {
    char byte, text[20][32];
    short half;
    int word;
    double real, column[8][8];
    __int128 wide;
    volatile long watched;
    struct crooked crooked;
    struct record records[2];
};

static struct area global, initial;
static struct {
    long before, put, after;
} neighbours;
struct record private_record;
char private_text[32];
long total;

static __attribute__((noinline)) void scalars(struct area *a) {
    a->byte = 1;                                          // RACE
    total += a->half;                                     // RACE
    a->word = 3;                                          // RACE
    a->real = 4;                                          // RACE
    a->wide = 5;                                          // RACE
    total += a->watched;                                  // RACE
    a->crooked.value = 7;                                 // RACE
    for (int i = 0; i < 8; i++) a->column[i][3] = i;      // RACE
    a->records[0] = private_record;                       // RACE
    private_record = a->records[1];                       // RACE
}

static __attribute__((noinline)) void routines(char (*text)[32], size_t length) {
    memcpy(text[0], "constant", 8);                       // RACE
    memmove(text[2], private_text, length);               // RACE
    memset(text[3], 0, 16);                               // RACE
    memset(text[4], 1, length);                           // RACE
    strcpy(text[5], private_text);                        // RACE
    strncpy(text[6], "abc", length);                      // RACE
    strcat(text[7], private_text);                        // RACE
    snprintf(text[8], length, "%d", (int)length);         // RACE
    total += strlen(text[9]);                             // RACE
    total += memcmp(text[10], private_text, length) != 0; // RACE
    total += strcmp(text[11], private_text) != 0;         // RACE
    total += memcmp(text[12], "constant", 8) == 0;        // RACE
    total += strcmp(text[13], "ok") == 0;                 // RACE
    total += strncmp(text[14], "ok", 2) == 0;             // RACE
    total += strnlen(text[15], length);                   // RACE
    memcpy(private_text, text[1], length);                // RACE
}

int main(int argc, char **argv) {
    (void)argv;
    shmem_init();
#ifdef ON_HEAP
    (void)global;
    struct area *area = shmem_calloc(1, sizeof *area);
#else
    struct area *area = &global;
#endif
    if (shmem_my_pe() == 1) {
        shmem_putmem(area, &initial, sizeof initial, 0);
        shmem_long_p(&neighbours.put, 1, 0);
    } else {
        neighbours.before = neighbours.after = 1;
    }
    if (argc > 1) shmem_barrier_all();
    if (shmem_my_pe() == 0) {
        scalars(area);
        routines(area->text, 8 + argc);
        if (argc > 1) {
            assert(area->wide == 5 && area->column[7][3] == 7 && total == 0);
            assert(!strcmp(area->text[0], "constant") && !strcmp(area->text[8], "10"));
            puts("correct");
        }
    }
    shmem_finalize();
    return 0;
}
