//! One program that uses both MPI and Farside.

use super::launchers::{Launcher, Site};
use farside_tests::{Job, command, requires, source};
use std::ffi::OsStr;

/// Each order of initializing (capitals) and finalizing MPI and OpenSHMEM.
const ORDERS: [&str; 5] = ["MSsm", "MSms", "SMsm", "SMms", "SsMm"];

fn check(launcher: Launcher, mpicc: impl AsRef<OsStr>) {
    let Some(site) = Site::new(launcher) else {
        return;
    };
    let program = site.network.folder().join("with_mpi");
    Job::command(mpicc)
        .env("OMPI_CC", command("oshcc"))
        .env("MPICH_CC", command("oshcc"))
        .args(["-Wall", "-Wextra", "-Werror", "-I"])
        .args([source(""), source("foreign/with_mpi.c")])
        .args([OsStr::new("-o"), program.as_os_str()])
        .run()
        .assert_success();
    // The hosts share System V memory but not /dev/shm. Over UCX's TCP, MPICH 4.0 sometimes hangs,
    // with or without Farside.
    let settings = [
        "UCX_TLS=sysv,self",
        "OMPI_MCA_pml=ob1",
        "OMPI_MCA_btl=tcp,self",
        "OMPI_MCA_coll=^ucc",
    ];
    let run = |nodes, steps| {
        let job = site.job(nodes, 2).arg("env").args(settings);
        site.run(job.arg(&program).arg(steps))
    };
    for (steps, nodes) in ORDERS.into_iter().zip([2, 1, 1, 2, 1]) {
        let outcome = run(nodes, steps);
        outcome.assert_success().assert_quiet();
        let lines = ["rank 0 of 2, sum 1", "rank 1 of 2, sum 1"];
        outcome.assert(outcome.sorted_lines() == lines, "one job of two");
    }
    run(1, "Ss").assert_success().assert_quiet();
    run(1, "MSx").assert_success().assert_stdout("");
    if matches!(launcher, Launcher::Hydra | Launcher::SlurmPmi2) {
        let late = run(1, "MmS");
        late.assert_failure()
            .assert_stderr_contains("must come before MPI_Finalize");
    }
}

#[test]
fn open_mpi_4_under_mpirun() {
    requires!("mpicc.openmpi");
    check(Launcher::OpenMpi4, "mpicc.openmpi");
}

#[test]
fn open_mpi_4_under_srun() {
    requires!("mpicc.openmpi");
    check(Launcher::SlurmPmix, "mpicc.openmpi");
}

#[test]
fn open_mpi_5_under_mpirun() {
    if let Some(prefix) = farside_tests::conda::prefix() {
        check(Launcher::OpenMpi5, prefix.join("bin/mpicc"));
    }
}

#[test]
fn mpich_under_hydra() {
    requires!("mpicc.mpich");
    check(Launcher::Hydra, "mpicc.mpich");
}

#[test]
fn mpich_under_srun() {
    requires!("mpicc.mpich");
    check(Launcher::SlurmPmi2, "mpicc.mpich");
}
