//! `--kill` and `--spare-nodes`.

use super::story::{assert_incarnations, assert_log, log, resilient};
use farside_tests::{Job, program};

#[test]
fn bad_values_are_refused_before_anything_runs() {
    for (flags, message) in [
        ("--kill 2", "expected PE@SECONDS or node:K@SECONDS"),
        ("--kill 1@-1", "the time must be from 0"),
        ("--kill 1@checkpoint:0", "checkpoints count from 1"),
        (
            "--kill 2@1",
            "--kill 2@1: the job's PEs are numbered 0 to 1",
        ),
        ("--kill node:1@1", "nodes are numbered 0 to 0"),
        (
            "--virtual-nodes 3 --spare-nodes 1 --kill node:3@1",
            "nodes are numbered 0 to 2",
        ),
        ("--spare-nodes 1", "leaves no node for the PEs"),
        ("--virtual-nodes 2 --spare-nodes 2", "the job has only 2"),
        ("--virtual-nodes 2 --spare-nodes 1 -N 1", "need 2 nodes"),
        ("--spare-nodes x", "invalid value"),
    ] {
        let outcome = Job::new("echo", 2).flags(flags.split(' ')).run();
        outcome.assert_failure().assert_stdout("");
        outcome.assert_stderr_contains(message);
    }
}

#[test]
fn kills_happen_in_the_order_of_their_times() {
    let job = program("launcher/repairs.c").job(3).arg("outlive");
    let outcome = job
        .flags(["--kill", "2@0.3", "--kill", "0@0.1", "--kill", "1@900"])
        .run();
    let mut kills = log(outcome.assert_success());
    kills.retain(|line| line.contains("--kill"));
    let expected = [
        "killing PE 0, for --kill 0@0.1",
        "killing PE 2, for --kill 2@0.3",
        "the job ended before --kill 1@900",
    ];
    assert_eq!(kills, expected);
    outcome.assert_stderr_count("was killed by SIGKILL", 2);
}

#[test]
fn kills_happen_in_the_order_of_their_checkpoints() {
    let kills = ["2@checkpoint:5", "0@checkpoint:2", "1@900"];
    let outcome = resilient(3, 2)
        .flags(kills.map(|kill| format!("--kill={kill}")))
        .run();
    assert_incarnations(&outcome, &[2, 1, 2]);
    assert_log(
        &outcome,
        &[
            "killing PE 0, for --kill 0@checkpoint:2",
            "PE 0 was killed by SIGKILL (signal 9)",
            "recovered in T: replaced PE 0 for a rollback",
            "killing PE 2, for --kill 2@checkpoint:5",
            "PE 2 was killed by SIGKILL (signal 9)",
            "recovered in T: replaced PE 2 for a rollback",
            "the job ended before --kill 1@900",
        ],
    );
}

#[test]
fn a_kill_ends_a_job_that_cannot_survive_it() {
    let unprotected = program("cluster/ending.c").job(2).flag("--kill=1@0");
    let outcome = unprotected.run();
    let killed = "PE 1 was killed by SIGKILL (signal 9)";
    assert_log(
        outcome.assert_status(137),
        &["killing PE 1, for --kill 1@0", killed],
    );

    let outcome = resilient(2, 1).flag("--kill=node:0@0.1").run();
    let line = "killing the job's only node, for --kill node:0@0.1";
    assert_log(outcome.assert_status(137), &[line]);
}
