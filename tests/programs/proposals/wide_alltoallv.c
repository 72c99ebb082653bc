/* Every PE sends each a byte that names both. It takes up to 64 PEs. */
#include <shmemx.h>
#include <stdio.h>

int main(void)
{
    static unsigned char source[64], dest[64];
    size_t offsets[64], ones[64];
    shmem_init();
    int me = shmem_my_pe(), npes = shmem_n_pes();
    for (int pe = 0; pe < npes; pe++) {
        source[pe] = (unsigned char)(7 * me + pe);
        offsets[pe] = (size_t)pe;
        ones[pe] = 1;
    }
    shmemx_alltoallvmem(SHMEM_TEAM_WORLD, dest, offsets, ones, source, offsets, ones);
    for (int pe = 0; pe < npes; pe++)
        if (dest[pe] != (unsigned char)(7 * pe + me))
            shmem_global_exit(1);
    shmem_finalize();
    if (me == 0)
        puts("exchanged");
}
