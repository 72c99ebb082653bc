/* hello [COMMAND]: prints this PE's place in the job. Before and after shmem_init it forks, and
 * runs COMMAND. */
#include "foreign/ring.h"
#include <sys/wait.h>
#include <unistd.h>

static volatile int owner = 1;

static void start_children(const char *command)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        owner++;
        exit(owner);
    }
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 2 && owner == 1);
    CHECK(command == NULL || system(command) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc <= 2);
    start_children(argv[1]);
    shmem_init();
    start_children(argv[1]);
    pass_round_the_ring();
    shmem_finalize();

    shmem_init();
    pass_round_the_ring();
    printf("PE %d of %d maps", shmem_my_pe(), shmem_n_pes());
    for (int pe = 0; pe < shmem_n_pes(); pe++)
        if (shmem_ptr(&received, pe) != NULL)
            printf(" %d", pe);
    printf("\n");
    shmem_finalize();
    return 0;
}
