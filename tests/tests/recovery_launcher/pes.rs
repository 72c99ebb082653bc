//! The deaths of single PEs.

use super::story::{assert_incarnations, assert_log, log, process_of, resilient};
use super::support::Tracker;
use farside_tests::{Build, Job, Signal, requires, scratch};
use rustix::process::kill_process;

const SEGV: &str = "PE 3 crashed with SIGSEGV (segmentation fault)";

/// Runs a story of `repairs.c` on 4 PEs, and checks how each line of the log starts.
#[track_caller]
fn tell(story: &str, nodes: &str, status: i32, starts: &[&str]) {
    let job = Build::new("launcher/repairs.c").compile().job(4).arg(story);
    let outcome = job.flags(["--virtual-nodes", nodes]).run();
    let log = log(outcome.assert_status(status));
    let fits = log.len() == starts.len() && log.iter().zip(starts).all(|(a, b)| a.starts_with(b));
    outcome.assert(fits, format_args!("a log like {starts:#?}"));
}

fn each_crash_and_repair_is_one_line(nodes: &str) {
    tell("shrink", nodes, 0, &[SEGV, "recovered in T: removed PE 3"]);
    tell(
        "blank",
        nodes,
        0,
        &[SEGV, "recovered in T: left PE 3 blank"],
    );
    tell(
        "replace",
        nodes,
        0,
        &[SEGV, "recovered in T: replaced PE 3"],
    );
    tell("finalize", nodes, 0, &[SEGV]);
    tell("abort", nodes, 5, &[SEGV]);
    tell("nobody", nodes, 139, &[SEGV]);
    tell("mismatch", nodes, 139, &[SEGV, "giving up: PE "]);
}

#[test]
fn on_one_node_each_crash_and_repair_is_one_line() {
    each_crash_and_repair_is_one_line("1");
    let deserted = "giving up: PE 0 waits in shmemx_ftreplace for PE 3, which has exited";
    tell("desert", "1", 139, &[SEGV, deserted]);
    tell(
        "deaf",
        "1",
        139,
        &[SEGV, "cannot recover: PE 0 has no crash handler"],
    );
}

#[test]
fn across_nodes_each_crash_and_repair_is_one_line() {
    requires!("libfabric");
    each_crash_and_repair_is_one_line("2");
    // The dead PE leaves its node empty.
    tell("shrink", "4", 0, &[SEGV, "recovered in T: removed PE 3"]);
    tell("nobody", "4", 139, &[SEGV]);

    let job = Build::new("launcher/repairs.c")
        .compile()
        .job(4)
        .arg("deaf");
    let outcome = job.flag("--virtual-nodes=2").run();
    outcome.assert_status(139).assert_stderr_count(SEGV, 1);
    outcome.assert_stderr_count("PE 0 has no crash handler", 1);
}

#[test]
fn a_failing_exit_is_a_crash_and_a_replacement_is_heard() {
    let outcome = resilient(2, 1).arg("exit").flag("--tag-output").run();
    assert_incarnations(&outcome, &[1, 2]);
    outcome.assert_stdout_contains("[1] done 1 ");
    let recovered = "recovered in T: replaced PE 1 for a rollback";
    assert_log(&outcome, &["PE 1 exited with status 7", recovered]);
}

#[test]
fn a_crash_that_keeps_returning_ends_the_job_unless_there_is_progress() {
    let tracker = Tracker::new();
    let outcome = tracker.follow(resilient(2, 100).arg("segv")).run();
    outcome
        .assert_status(139)
        .assert_stderr_count("PE 1 crashed with SIGSEGV (segmentation fault) at ", 10)
        .assert_stderr_count("resilient.c:", 10)
        .assert_stderr_count("recovered", 9)
        .assert_stderr_contains("giving up: PE 1 has died 10 times with no new checkpoint\n");
    tracker.assert_nothing_left();
    assert_incarnations(&resilient(2, 12).arg("progress").run(), &[1, 13]);
}

#[test]
fn a_job_outlives_all_its_pes_only_with_a_checkpoint() {
    let job = resilient(3, 3).flags([
        "--kill=0@checkpoint:2",
        "--kill=1@checkpoint:2",
        "--kill=2@checkpoint:2",
    ]);
    assert_incarnations(&job.run(), &[2, 2, 2]);
    let job = Build::new("launcher/repairs.c").compile().job(1).arg("all");
    assert_log(
        job.run().assert_status(137),
        &[
            "PE 0 was killed by SIGKILL (signal 9)",
            "giving up: no PE is left, and there is no checkpoint",
        ],
    );
}

#[test]
fn a_replacement_of_pe_0_reads_a_file_again_and_a_pipe_not_at_all() {
    let reads = |job: Job| {
        let outcome = job.flag("--kill=0@checkpoint:2").run();
        assert_incarnations(&outcome, &[2, 1]);
        let lines = outcome
            .stdout
            .lines()
            .filter(|line| line.starts_with("read"));
        lines.collect::<Vec<_>>().join(", ")
    };
    let (folder, text) = (scratch(), "first ".to_owned() + &"later ".repeat(5000));
    std::fs::write(folder.path().join("input"), &text).unwrap();
    let job = resilient(2, 1).current_dir(&folder);
    let from_file = job.wrapper(["sh", "-c", r#"exec "$@" <input"#, "sh"]);
    assert_eq!(reads(from_file), "read first, read first");
    assert_eq!(reads(resilient(2, 1).stdin(text)), "read first");
}

#[test]
fn a_pe_dies_with_its_wrapper() {
    let tracker = Tracker::new();
    let job = resilient(2, 1).pe_wrapper(["sh", "-c", r#""$@"; exit $?"#, "sh"]);
    let job = tracker.follow(job).spawn();
    process_of(&job, 0, 2);
    kill_process(tracker.named("sh")[0].0, Signal::KILL).unwrap();
    job.wait()
        .assert_success()
        .assert_stderr_count("recovered", 1);
    tracker.assert_nothing_left();
}

#[test]
fn a_signal_to_the_job_is_no_crash() {
    for (signal, status) in [(Signal::TERM, 143), (Signal::USR1, 138)] {
        let job = resilient(2, 1).spawn();
        process_of(&job, 0, 2);
        job.signal(signal);
        let outcome = job.wait();
        outcome
            .assert_status(status)
            .assert_stderr_count("farside: ", 1);
    }
}
