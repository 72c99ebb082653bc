//! Launches that can't become a job say why, and never become several jobs of one PE.

use super::launchers::{Launcher, Site};
use farside_tests::{Job, Outcome, program};

#[track_caller]
fn assert_refused(outcome: &Outcome, cause: &str) {
    outcome.assert_failure().assert_stderr_contains(cause);
    outcome.assert(!outcome.stdout.contains("PE "), "no PE to run");
}

#[test]
fn srun_without_a_protocol() {
    let Some(site) = Site::new(Launcher::SlurmPmi2) else {
        return;
    };
    let srun = Job::command("srun").args(["--mpi=none", "-n", "2"]);
    let outcome = site.run(srun.arg(program("foreign/hello.c")));
    assert_refused(
        &outcome,
        "use `srun --mpi=pmix`, `srun --mpi=pmi2` or oshrun",
    );
}

#[test]
fn hydra_without_a_socket() {
    let Some(site) = Site::new(Launcher::Hydra) else {
        return;
    };
    let job = Job::command("mpiexec.hydra").args(["-pmi-port", "-n", "2"]);
    let outcome = site.run(job.arg(program("foreign/hello.c")));
    assert_refused(&outcome, "offers neither PMIx nor PMI_FD");
}

#[test]
fn no_usable_libpmix() {
    let Some(site) = Site::new(Launcher::OpenMpi4) else {
        return;
    };
    let folder = site.network.folder();
    std::fs::write(folder.join("libpmix.so.2"), "").unwrap();
    let path = format!("LD_LIBRARY_PATH={}", folder.display());
    let job = site.job(1, 2).args(["env", &path]);
    let outcome = site.run(job.arg(program("foreign/hello.c")));
    assert_refused(&outcome, "speaks PMIx, but its library can't be loaded");
}

#[test]
fn wrappers_that_spoil_the_job() {
    let Some(site) = Site::new(Launcher::SlurmPmi2) else {
        return;
    };
    let programs = ["foreign/hello.c", "foreign/ending.c"].map(program);
    let wrapped = |nodes, script| {
        let job = site.job(nodes, 2).args(["bash", "-c", script]);
        site.run(job.args(&programs))
    };
    let closed = wrapped(1, r#"exec "$0" {PMI_FD}>&-"#);
    assert_refused(&closed, "a wrapper must leave inherited descriptors open");
    let mixed = wrapped(2, r#"[ "$PMI_RANK" = 0 ] && exec "$0"; exec "$1" exit 0"#);
    assert_refused(&mixed, "PEs 0 and 1 run different executables");
    // Plain srun would leave the other PE waiting for ever.
    for nodes in [1, 2] {
        let limited = wrapped(
            nodes,
            r#"[ "$PMI_RANK" = 0 ] && ulimit -f 100000; exec "$0""#,
        );
        assert_refused(&limited, "lift it with `ulimit -f unlimited`");
        let unset = wrapped(
            nodes,
            r#"[ "$PMI_RANK" = 1 ] && export FARSIDE_WAIT=x; exec "$0""#,
        );
        assert_refused(&unset, "FARSIDE_WAIT");
    }
}
