//! Real deaths of PEs and nodes, between checkpoints and in the middle of them.

use super::support::{Steps, assert_passed, list, spread};
use farside_tests::{program, scratch};

const FOUR: Steps = Steps::on(4);

#[test]
fn pes_die_at_every_stage_and_lose_one_step_at_most() {
    for nodes in [0, 2] {
        for deaths in [
            &["die=2"][..],
            &["die=15"],
            &["die_saving=4"],
            &["die=2", "die_restoring=8"],
        ] {
            let outcome = FOUR.job(nodes).arg("at=3").args(deaths).run();
            FOUR.assert_right(&outcome)
                .assert_stdout_contains("from step 2\n");
        }
    }
}

#[test]
fn pes_die_at_any_moment_of_back_to_back_checkpoints() {
    let steps = Steps {
        words: 5000,
        ..FOUR.until(150)
    };
    for (nodes, deaths) in [(0, 8), (3, 2)] {
        let outcome = steps.job(nodes).arg(format!("timed_deaths={deaths}")).run();
        steps
            .assert_right(&outcome)
            .assert_stderr_contains("recovered");
    }
}

#[test]
fn a_crash_that_keeps_returning_ends_the_job() {
    let outcome = Steps::on(2).job(0).args(["at=1", "die_always=2"]).run();
    outcome
        .assert_failure()
        .assert_stderr_contains("10 times with no new checkpoint");
}

#[test]
fn every_repair_can_be_followed_by_a_rollback() {
    let program = program("checkpoints/repairs.c");
    for nodes in [0, 3] {
        for (repair, left) in [("shrink", 2), ("blank", 2), ("replace", 3)] {
            assert_passed(&spread(program.job(3), nodes).arg(repair).run(), left);
        }
    }
}

#[test]
fn a_shrunk_job_writes_to_disk_and_one_with_blanks_says_that_it_cannot() {
    let run = |repair| {
        let directory = scratch();
        let job = program("checkpoints/repairs.c").job(3).arg(repair);
        let outcome = job.flag("--checkpoint-dir").flag(directory.path()).run();
        assert_passed(&outcome, 2);
        (outcome, list(directory.path()))
    };
    run("shrink")
        .1
        .assert_stdout_contains("checkpoint-000002: whole, 2 PEs");
    let (outcome, listing) = run("blank");
    outcome.assert_stderr_contains("it lacks the PEs that were left blank");
    listing
        .assert_success()
        .assert_stdout_contains("checkpoint-000001: whole, 3 PEs");
}

/// The second loss comes before any new checkpoint. Node 1 keeps the copies of node 0.
#[test]
fn a_node_and_its_copy_are_lost_one_after_the_other() {
    let steps = Steps::on(6);
    for losses in [["lose=1", "then=4"], ["lose=4", "then=1"]] {
        let outcome = steps.job(3).arg("at=3").args(losses).run();
        steps
            .assert_right(&outcome)
            .assert_stderr_count("lost node", 2);
        outcome.assert_stdout_contains("from step 2\n");
    }
}

#[test]
fn a_node_and_its_copy_are_lost_at_once() {
    let (steps, deaths) = (Steps::on(3), ["at=3", "lose=3"]);
    let outcome = steps.job(3).args(deaths).run();
    outcome
        .assert_failure()
        .assert_stderr_count("the checkpoint is lost", 1);
    outcome.assert(!outcome.stdout.contains("result"), "no result");

    // The pause lets the disk catch up with the first steps.
    let directory = scratch();
    let job = steps.job_in(directory.path(), 3).args(deaths);
    let mut running = job.arg("pause_at=1").open_stdin().spawn();
    let second = directory.path().join("checkpoint-000002");
    running.wait_until("a checkpoint on disk", |_| second.exists());
    running.write_stdin("\n");
    let outcome = running.wait();
    steps
        .assert_right(&outcome)
        .assert_stderr_count("the checkpoint in memory is lost: using", 1);
}
