/* PE 1 fails after finalizing, and PE 0 outlasts the time that a failure would leave it. */
#include <shmem.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    shmem_init();
    int me = shmem_my_pe();
    shmem_finalize();
    if (me == 1)
        return 5;
    sleep(2);
    puts("finished");
    return 0;
}
