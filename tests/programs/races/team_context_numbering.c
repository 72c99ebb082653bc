// A team's context numbers PEs as the team does: its PE 1 is the world's PE 3.
// kind: race; pes: 4; needs: oshrun --check
#include <shmem.h>

static long x;

int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmem_team_t odd;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 2, 2, NULL, 0, &odd);
    if (me == 1) {
        shmem_ctx_t ctx;
        shmem_team_create_ctx(odd, 0, &ctx);
        shmem_ctx_long_p(ctx, &x, 1, 1); // FAULT
        shmem_ctx_destroy(ctx);
    }
#if FAULTY
    int target = 3;
#else
    int target = 1;
#endif
    if (me == 0)
        shmem_long_p(&x, 2, target); // FAULT
    shmem_finalize();
    return 0;
}
