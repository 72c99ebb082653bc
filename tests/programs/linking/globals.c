/* Every kind of global is symmetric, however the program is linked. Under -mcmodel=medium the big
 * arrays get sections of their own. */
#include "symmetric.h"

enum { BIG = 1 << 17, LAST = BIG - 1 };

long initialised = 7, zeroed, constructed;
static long private_initialised = 8, private_zeroed;
long big_initialised[BIG] = {1, [LAST] = 2}, big_zeroed[BIG];
const long constant = 9, big_constant[BIG] = {3, [LAST] = 4};

__attribute__((constructor)) static void construct(void) { constructed = 10; }

#define CHECK(word, initial) check_symmetric(&word, initial, #word)
#define CHECK_CONSTANT(word, value) \
    expect(shmem_long_g(&word, shmem_n_pes() - 1) == value, #word, "a get reads it")

int main(void) {
    static long local_static = 11;
    big_zeroed[BIG / 2] = 12;
    shmem_init();
    CHECK(initialised, 7);
    CHECK(zeroed, 0);
    CHECK(constructed, 10);
    CHECK(private_initialised, 8);
    CHECK(private_zeroed, 0);
    CHECK(local_static, 11);
    CHECK(big_initialised[0], 1);
    CHECK(big_initialised[LAST], 2);
    CHECK(big_zeroed[0], 0);
    CHECK(big_zeroed[BIG / 2], 12);
    CHECK(big_zeroed[LAST], 0);
    CHECK_CONSTANT(constant, 9);
    CHECK_CONSTANT(big_constant[0], 3);
    CHECK_CONSTANT(big_constant[LAST], 4);
    long *heap = shmem_calloc(1, sizeof *heap);
    CHECK(*heap, 0);
    shmem_free(heap);
    if (shmem_my_pe() == 0) puts("symmetric");
    shmem_finalize();
    return 0;
}
