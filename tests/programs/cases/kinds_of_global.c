/* Globals of every storage kind are symmetric, and keep what was stored before shmem_init. */
#include "conformance/check.h"

enum { PAGES = 1 << 14, PAGE = 4096 };

int tentative;
__attribute__((weak)) int weak = 1;
__attribute__((section("own_section"))) int in_own_section = 2;
static _Alignas(1 << 16) int aligned;
static int constructed, large_data[100000] = {[99999] = 3};
static char sparse[PAGES][PAGE];

/* The linker keeps constants that hold addresses apart from other constants. */
static const struct {
    int *address;
    int value;
} relocated = {&tentative, 5};

__attribute__((constructor)) static void construct(void)
{
    constructed = 4;
}

int main(void)
{
    static _Thread_local int per_thread;
    for (int page = 0; page < PAGES; page += 1001)
        sparse[page][page % PAGE] = 7;
    start();

    struct {
        int *address, value;
    } globals[] = {{&tentative, 0}, {&weak, 1},        {&in_own_section, 2},
                   {&aligned, 0},   {&constructed, 4}, {&large_data[99999], 3}};
    EACH(global, globals) {
        DOING("global %td", global - globals);
        CHECK(shmem_int_atomic_fetch_add(global->address, 10 + me, right) == global->value);
        shmem_barrier_all();
        CHECK(*global->address == global->value + 10 + left);
    }

    DOING("a large array that is mostly untouched");
    for (int page = 0; page < PAGES; page += 143)
        CHECK(shmem_char_g(&sparse[page][page % PAGE], right) == (page % 1001 ? 0 : 7));

    DOING("constants");
    static const char text[] = "read-only";
    char copy[sizeof text];
    shmem_getmem(copy, text, sizeof text, right);
    CHECK(strcmp(copy, text) == 0);
    shmem_char_iget(copy, text, 1, 2, 3, right);
    CHECK(memcmp(copy, "ra-", 3) == 0);
    CHECK(shmem_int_g(&relocated.value, right) == 5);
    CHECK(shmem_int_atomic_fetch(&relocated.value, right) == 5);
    CHECK(!shmem_addr_accessible(&per_thread, right));

    static char received[sizeof text];
    CHECK(shmem_broadcastmem(SHMEM_TEAM_WORLD, received, text, sizeof text, npes - 1) == 0);
    CHECK(strcmp(received, text) == 0);

    /* Large collectives may read a peer's source in place. */
    static const int table[30000] = {[29999] = 8};
    CHECK(shmem_int_sum_reduce(SHMEM_TEAM_WORLD, large_data, table, LENGTH(table)) == 0);
    CHECK(large_data[29999] == 8 * npes);
    CHECK(shmem_int_broadcast(SHMEM_TEAM_WORLD, large_data + 30000, table, LENGTH(table), 0) == 0);
    CHECK(large_data[59999] == 8);
    return finish();
}
