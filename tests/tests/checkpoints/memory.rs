//! Checkpoints and rollbacks with no crash.

use super::support::{assert_passed, spread};
use farside_tests::{Job, program, requires};

#[test]
fn rollbacks_restore_memory_allocations_teams_and_locks() {
    let program = program("checkpoints/rollback.c");
    assert_passed(&program.alone().run(), 1).assert_quiet();
    for (pes, nodes) in [(1, 0), (3, 0), (2, 1), (2, 2), (5, 3)] {
        assert_passed(&spread(program.job(pes), nodes).run(), pes).assert_quiet();
    }
}

#[test]
fn mistakes_are_named() {
    let program = program("checkpoints/mistakes.c");
    assert_passed(&program.job(2).arg("none").run(), 2);
    for (mistake, message) in [
        ("no name", "name is a null pointer"),
        ("empty name", "a name has 1 to 255 bytes, not 0"),
        ("null", "\"x\" (8 bytes at 0x0) is a null pointer"),
        ("negative", "is the size negative?"),
        ("constant", "is read-only"),
        ("overrun", "runs past the end of its symmetric block"),
        ("freed", "is in symmetric memory that was freed"),
        ("unmapped", "is not mapped at all"),
        ("huge", "on PE 1, there is no room for a checkpoint of 512"),
        ("mismatch", "PEs are in different collectives"),
        (
            "resized",
            "\"own\" has 64 bytes in the checkpoint, and 8 here",
        ),
        ("renamed", "\"own\" was never restored"),
    ] {
        let outcome = program.job(2).arg(mistake).run();
        outcome.assert_failure().assert_stderr_count(message, 1);
    }
}

#[test]
fn another_launcher_is_refused() {
    requires!("mpiexec.hydra");
    let job = Job::command("mpiexec.hydra").args(["-launcher", "fork", "-n", "2"]);
    let outcome = job.arg(program("checkpoints/rollback.c")).run();
    outcome
        .assert_failure()
        .assert_stderr_contains("checkpoints need oshrun");
}
