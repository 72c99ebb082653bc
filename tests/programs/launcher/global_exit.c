/* PE 0 ends the job while the others, with unflushed output, sleep, compute and wait. */
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    shmem_init();
    int me = shmem_my_pe();
    char name[32];
    snprintf(name, sizeof name, "pe%d", me);
    FILE *file = fopen(name, "w");
    if (!file)
        return 1;
    fprintf(file, "file of PE %d", me);
    printf("output of PE %d\n", me);
    shmem_barrier_all();
    if (me == 0)
        shmem_global_exit(42);
    if (me == 1)
        sleep(1000);
    for (volatile unsigned spins = 0; me == 2;)
        spins = spins + 1;
    shmem_barrier_all();
    return 2;
}
