/* Confines each PE to the CPUs in its argument, a bit mask, and prints its NUMA team. */
#include "../conformance/check.h"

#include <sched.h>
#include <shmemx.h>

int main(int argc, char **argv)
{
    static int mine, all[MAX_PES];
    int pe = atoi(must(getenv("FARSIDE_PE")));
    CHECK(pe + 3 < argc);
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (int bit = 0; bit < 2; bit++)
        if (atoi(argv[pe + 3]) >> bit & 1)
            CPU_SET(atoi(argv[bit + 1]), &cpus);
    CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
    start();
    mine = me;
    shmem_int_fcollect(SHMEMX_TEAM_NUMA, all, &mine, 1);
    printf("PE %d: domain %d with", me, shmemx_my_numa_domain());
    for (int index = 0; index < shmemx_group_size(SHMEMX_GROUP_NUMA); index++)
        printf(" %d", all[index]);
    printf("\n");
    shmem_finalize();
}
