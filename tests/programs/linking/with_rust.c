/* Uses Farside and other_rust.rs together. */
#include "symmetric.h"
#include <stdbool.h>

bool catches_a_panic(void);

int main(void) {
    static long global;
    shmem_init();
    expect(catches_a_panic(), "the other library", "it unwinds");
    check_symmetric(&global, 0, "global");
    if (shmem_my_pe() == 0) puts("symmetric");
    shmem_finalize();
    return 0;
}
