//! Each call of the interface, with a crash at a chosen place, on one node and on two.

use farside_tests::{Build, Outcome, program, requires};

const LAYOUTS: [&[&str]; 2] = [&[], &["--virtual-nodes", "2"]];

fn on_each_layout(file: &str, scenario: &str, check: impl Fn(Outcome)) {
    requires!("libfabric");
    let program = Build::new(format!("recovery/{file}.c"))
        .flag("-O2")
        .compile();
    for layout in LAYOUTS {
        check(program.job(4).flags(layout).arg(scenario).run());
    }
}

/// `survivors` are their numbers at the end.
fn assert_finishes(file: &str, scenario: &str, survivors: &[u32]) {
    let expected: Vec<_> = survivors.iter().map(|pe| format!("{pe} done")).collect();
    on_each_layout(file, scenario, |outcome| {
        outcome.assert_success();
        outcome.assert(outcome.sorted_lines() == expected, format!("{expected:?}"));
    });
}

fn assert_ends(file: &str, scenario: &str, status: i32, message: &str) {
    on_each_layout(file, scenario, |outcome| {
        outcome
            .assert_status(status)
            .assert_stderr_count(message, 1)
            .assert_stdout("");
    });
}

#[test]
fn break_wakes_waits_locks_and_teams() {
    assert_finishes("handlers", "breaks", &[0, 1, 2]);
}

#[test]
fn report_interrupts_nothing() {
    assert_finishes("handlers", "reports", &[1, 2, 3]);
}

#[test]
fn waiting_for_the_dead_after_a_report_is_explained() {
    assert_ends(
        "handlers",
        "waits_for_the_dead",
        1,
        "waits for PE 1, which has crashed",
    );
}

#[test]
fn abort_gives_its_status() {
    assert_ends("handlers", "aborts", 42, "PE 2 was killed");
}

#[test]
fn a_survivor_with_no_handler_ends_the_job() {
    assert_ends(
        "handlers",
        "one_is_unprepared",
        137,
        "PE 1 has no crash handler",
    );
}

#[test]
fn shrinking_renumbers_the_world_teams_and_contexts() {
    assert_finishes("handlers", "shrinks", &[0, 1]);
}

#[test]
fn blanks_are_left_out_of_operations_and_collectives() {
    assert_finishes("handlers", "blanks", &[0, 2, 3]);
}

#[test]
fn shrinking_removes_blanks() {
    assert_finishes("handlers", "shrinks_after_blanks", &[0]);
}

#[test]
fn a_handler_that_would_wait_for_ever_is_told_so() {
    for scenario in ["handler_agrees", "handler_meets", "handler_finalizes"] {
        assert_ends("handlers", scenario, 1, "a crash handler can't wait");
    }
}

#[test]
fn a_body_that_was_broken_runs_again_however_slow_the_handler() {
    assert_finishes("replacements", "has_a_slow_handler", &[0, 1, 2, 3]);
}

#[test]
fn survivors_agree_while_the_root_dies() {
    assert_finishes("handlers", "agrees", &[0, 1]);
}

#[test]
fn finalization_outlives_a_death_inside_it() {
    assert_finishes("handlers", "dies_in_finalize", &[0, 1, 3]);
}

#[test]
fn a_replacement_catches_up_and_disturbs_nobody() {
    assert_finishes("replacements", "catches_up", &[0, 1, 2, 3]);
}

#[test]
fn a_replacement_gets_its_blocks_after_any_reallocations() {
    assert_finishes("replacements", "follows_any_history", &[0, 1, 2, 3]);
}

#[test]
fn saved_pointers_find_their_data_after_a_name_has_moved() {
    assert_finishes("replacements", "moves_a_name", &[0, 1, 2, 3]);
}

#[test]
fn a_result_that_was_not_kept_is_never_made_up() {
    assert_ends(
        "replacements",
        "needs_a_result_that_was_not_kept",
        1,
        "past FARSIDE_REPLAY_SIZE",
    );
}

#[test]
fn a_replacement_that_never_joins_is_told_so() {
    assert_ends("replacements", "never_joins", 1, "without joining");
}

#[test]
fn a_rollback_brings_back_blocks_and_teams_and_frees_locks() {
    assert_finishes("replacements", "rolls_back", &[0, 1, 2, 3]);
}

#[test]
fn a_resilient_run_outlives_all_its_pes() {
    assert_finishes("replacements", "loses_everyone", &[0, 1, 2, 3]);
}

#[test]
fn a_replacement_joins_the_run_that_was_interrupted() {
    assert_finishes("replacements", "has_two_phases", &[0, 1, 2, 3]);
}

#[test]
fn a_crash_after_the_run_ends_the_job() {
    assert_ends(
        "replacements",
        "crashes_after_the_run",
        137,
        "is not in shmemx_run_resilient",
    );
}

#[test]
fn cleanups_run_to_their_end_and_newest_first() {
    assert_finishes("cleanups", "in_order", &[0, 1, 2, 3]);
}

#[test]
fn threads_that_a_cleanup_stops_leave_the_rollback_alone() {
    assert_finishes("cleanups", "stops_threads", &[0, 1, 2, 3]);
}

#[test]
fn mistakes_with_cleanups_and_bodies_are_explained() {
    let not_its_own = "a resilient body or a cleanup may pop only what it pushed";
    for (scenario, message) in [
        ("repairs_in_the_body", "run repairs the job itself"),
        ("pops_nothing", "this thread has no cleanup to pop"),
        ("pops_from_the_body", not_its_own),
        ("pops_from_a_cleanup", not_its_own),
        ("forgets_to_pop", "returned with a cleanup still pushed"),
        ("pushes_null", "cleanup is a null pointer"),
    ] {
        let outcome = program("recovery/cleanups.c").job(2).arg(scenario).run();
        outcome.assert_status(1).assert_stderr_count(message, 1);
    }
}

#[test]
fn cxx_leaves_the_body_by_an_exception() {
    requires!("g++");
    let outcome = program("recovery/unwinding.cpp").job(2).run();
    let expected = [
        "0: built 2, destroyed 2, cleaned 2, error 1",
        "1: built 1, destroyed 1, cleaned 1, error 0",
    ];
    outcome
        .assert_success()
        .assert(outcome.sorted_lines() == expected, format!("{expected:?}"));
}
