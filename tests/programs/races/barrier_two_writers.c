// Two PEs put to one word of a third. The sleep makes the order look certain.
// kind: race; pes: 3; needs: oshrun --check
#include <shmem.h>
#include <unistd.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    if (me == 0)
        shmem_long_p(&x, 1, 2); // FAULT
#if FAULTY
    if (me == 1)
        usleep(20000);
#else
    shmem_barrier_all();
#endif
    if (me == 1)
        shmem_long_p(&x, 2, 2); // FAULT
    shmem_finalize();
    return 0;
}
