//! Processes that inherit a launcher's variables, but are not its PEs.

use super::launchers::{Launcher, Site};
use farside_tests::{Job, command, program, requires};

const ALONE: &str = "PE 0 of 1 maps 0\n";

#[test]
fn a_program_run_by_hand_in_an_allocation_is_one_pe() {
    let Some(site) = Site::new(Launcher::SlurmPmi2) else {
        return;
    };
    let hello = program("foreign/hello.c");
    let allocation = Job::command("salloc").args(["-Q", "-n", "4"]).arg(&hello);
    site.run(allocation).assert_success().assert_stdout(ALONE);
    let one_task = Job::command("srun")
        .args(["--mpi=none", "-n", "1"])
        .arg(&hello);
    site.run(one_task).assert_success().assert_stdout(ALONE);

    // As in `srun --pty bash`, whose other tasks end at once.
    let typed = r#"[ "$SLURM_PROCID" != 0 ] || { set -m; "$HELLO"; exit; }"#;
    let srun = format!("srun --mpi=pmi2 -n 2 --pty bash -c '{typed}'");
    let on_terminal = Job::command("script").args(["-qec", &srun, "/dev/null"]);
    let step = on_terminal.env("HELLO", &hello);
    let outcome = site.run(step.open_stdin());
    outcome
        .assert_success()
        .assert_stdout_contains(ALONE.trim_end());
}

#[test]
fn the_ticket_of_oshrun_wins() {
    let Some(site) = Site::new(Launcher::Hydra) else {
        return;
    };
    let hello = program("foreign/hello.c");
    let job = site.job(1, 2).arg(command("oshrun")).args(["-n", "3"]);
    let outcome = site.run(job.arg(&hello).arg(&hello));
    let count = |text| outcome.stdout.matches(text).count();
    let counts = (count(" of 3 maps 0 1 2\n"), count(ALONE));
    outcome.assert_success();
    outcome.assert(counts == (6, 12), "two jobs of 3, and their children alone");
}

#[test]
fn a_pe_can_start_a_launcher_of_its_own() {
    let Some(site) = Site::new(Launcher::Hydra) else {
        return;
    };
    let hello = program("foreign/hello.c");
    let job = site.job(1, 2).env("HELLO", &hello).arg(&hello);
    let outcome = site.run(job.arg(r#"mpiexec.hydra -n 2 "$HELLO" </dev/null"#));
    let pes = outcome.stdout.matches(" of 2 maps 0 1\n").count();
    outcome.assert_success().assert(pes == 10, "five jobs of 2");
}

#[test]
fn a_debugger_can_run_a_job_of_one_pe_twice() {
    requires!("gdb");
    let gdb = ["gdb", "-nx", "-batch", "-ex", "run", "-ex", "run"];
    let outcome = program("foreign/hello.c").job(1).pe_wrapper(gdb).run();
    let runs = outcome.stdout.matches(ALONE).count();
    outcome.assert_success().assert(runs == 2, "two runs");
}
