/* with_mpi STEPS: M and m initialize and finalize MPI, S and s do so for OpenSHMEM, and x is
 * shmem_global_exit(0) on PE 0. After each step, whichever libraries are up are used. */
#include "foreign/ring.h"
#include <mpi.h>

int main(int argc, char **argv)
{
    int mpi = 0, shmem = 0, rank = -1, size = 0, sum = 0;
    CHECK(argc == 2);
    for (const char *step = argv[1]; *step != '\0'; step++) {
        switch (*step) {
        case 'M': mpi = 1, MPI_Init(NULL, NULL); break;
        case 'm': mpi = 0, MPI_Finalize(); break;
        case 'S': shmem = 1, shmem_init(); break;
        case 's': shmem = 0, shmem_finalize(); break;
        default:
            if (rank == 0)
                shmem_global_exit(0);
        }
        if (shmem)
            pass_round_the_ring();
        if (mpi) {
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            MPI_Comm_size(MPI_COMM_WORLD, &size);
            MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
            CHECK(!shmem || (rank == shmem_my_pe() && size == shmem_n_pes()));
        }
    }
    printf("rank %d of %d, sum %d\n", rank, size, sum);
    return 0;
}
