//! Programs that `srun`, `mpirun` and Hydra start directly, in a private network.

mod foreign {
    mod alone;
    mod jobs;
    mod launchers;
    mod mpi;
    mod refusals;
}
