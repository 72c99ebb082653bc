//! The examples work as their comments say.

use farside_tests::{Build, Job, PE_COUNTS, Program, command, root, scratch};
use std::fs;

fn heat() -> Program {
    Build::new(root().join("examples/heat.c")).compile()
}

fn assert_correct(job: Job) {
    let outcome = job.run();
    outcome.assert_success().assert_quiet();
    outcome.assert_stdout_contains(": correct\n");
}

#[test]
fn heat_runs_from_its_source() {
    let job = Job::command(command("farside")).current_dir(root());
    assert_correct(job.args(["run", "-n", "4", "examples/heat.c"]));
}

#[test]
fn heat_is_correct_for_any_shape_and_pe_count() {
    for pes in PE_COUNTS.into_iter().chain([13]) {
        for sizes in [
            &["1"][..],
            &["5", "9", "40"],
            &["61", "1", "1"],
            &["97", "33", "300"],
        ] {
            assert_correct(heat().job(pes).args(sizes));
        }
    }
}

#[test]
fn heat_notices_a_halo_that_is_one_step_old() {
    let text = fs::read_to_string(root().join("examples/heat.c")).unwrap();
    let broken = text.replace(
        "exchange_halos(band_after(step - 1), step);",
        "exchange_halos(band_after(step - (step != 9)), step);",
    );
    assert_ne!(broken, text);
    let folder = scratch();
    let file = folder.path().join("broken.c");
    fs::write(&file, broken).unwrap();
    let outcome = Job::new(file, 2).args(["64", "64", "20"]).run();
    outcome.assert_status(1).assert_stdout_contains(": WRONG\n");
}

#[test]
fn heat_rejects_bad_sizes() {
    for sizes in [
        &["0"][..],
        &["-3"],
        &["8x"],
        &[""],
        &["99999999999999999999"],
        &["1", "2", "3", "4"],
    ] {
        let outcome = heat().job(2).args(sizes).run();
        outcome
            .assert_status(2)
            .assert_stderr_count("usage: heat", 1);
    }
    let outcome = heat().job(2).arg("100000000").run();
    outcome
        .assert_status(1)
        .assert_stderr_count("heat: no memory", 1);
}
