//! What `oshrun --check` tells its user. `races.rs` tests what it finds.

use farside_tests::{Build, Job, Program, scratch, source};
use std::fs;

fn racy(debug: &str) -> Program {
    let build = Build::new("races/atomic_and_get.c");
    build.flags(["-DFAULTY=1", debug]).compile()
}

#[test]
fn a_fault_that_many_pes_share_is_told_once_with_both_accesses() {
    let outcome = racy("-g").job(5).flag("--check").run();
    outcome
        .assert_status(66)
        .assert_stderr_count("race on bytes 0 to 7 of `count` on PE 0", 1)
        .assert_stderr_contains("PE 0: shmem_long_atomic_fetch_inc at ")
        .assert_stderr_contains("atomic_and_get.c:12 updates")
        .assert_stderr_contains("atomic_and_get.c:15 reads")
        .assert_stderr_contains("missing: a barrier, a lock, or a signal and a wait")
        .assert_stderr_contains("loads and stores are checked only after oshcc --check")
        .assert_stderr_contains("1 fault found");
}

#[test]
fn without_debug_information_it_asks_for_some() {
    let outcome = racy("-g0").job(2).flag("--check").run();
    outcome
        .assert_status(66)
        .assert_stderr_contains("PE 1: shmem_long_g reads")
        .assert_stderr_contains("compile with -g to see source lines");
}

#[test]
fn a_json_file_that_cannot_be_made_refuses_the_job() {
    let file = scratch().path().join("absent/findings.json");
    let outcome = racy("-g").job(2).flag("--check-json").flag(&file).run();
    outcome
        .assert_failure()
        .assert_stdout("")
        .assert_stderr_contains(&format!("cannot write the findings to {}", file.display()));
}

#[test]
fn the_findings_never_replace_the_program() {
    let folder = scratch();
    let file = folder.path().join("racy.c");
    let text = fs::read(source("races/atomic_and_get.c")).unwrap();
    fs::write(&file, &text).unwrap();
    let outcome = Job::new(&file, 2).flag("--check-json").flag(&file).run();
    outcome
        .assert_failure()
        .assert_stderr_contains("that is the program");
    assert_eq!(fs::read(&file).unwrap(), text);
}

#[test]
fn a_job_that_is_not_checked_gets_no_verdict_and_leaves_the_file_alone() {
    let folder = scratch();
    let file = folder.path().join("findings.json");
    fs::write(&file, "precious").unwrap();
    let outcome = Job::new("true", 2).flag("--check-json").flag(&file).run();
    outcome
        .assert_stderr_contains("nothing was checked")
        .assert_stderr_count("found", 0);
    assert_eq!(fs::read(&file).unwrap(), b"precious");
}

#[test]
fn a_file_name_stays_text_in_findings_and_in_the_librarys_errors() {
    let program = Build::new("strange_name.c").flag("-g").compile();
    let shown = "\\u{1b}[31m\\n.c:";
    let job = |mistake| program.job(2).arg(mistake).flag("--check").run();
    for outcome in [job("race"), job("no-such-pe")] {
        outcome
            .assert_failure()
            .assert_stderr_contains(shown)
            .assert_stderr_count("\x1b", 0);
    }
}

#[test]
fn a_job_that_fails_is_not_called_faultless() {
    let program = Build::new("strange_name.c").flag("-g").compile();
    let outcome = program.job(2).arg("no-such-pe").flag("--check").run();
    outcome
        .assert_stderr_contains("the job failed, and no fault was found before that")
        .assert_stderr_count("no faults found", 0);
}

#[test]
fn local_recovery_is_refused() {
    let job = racy("-g").job(2).flags(["--check", "--recover", "local"]);
    job.run()
        .assert_failure()
        .assert_stdout("")
        .assert_stderr_contains("--recover");
}

#[test]
fn a_job_survives_a_crash_and_is_told_that_checking_stopped() {
    let program = Build::new("proposals/recovery.c").compile();
    let outcome = program.job(4).flag("--check").run();
    outcome
        .assert_success()
        .assert_stderr_count("checking stopped: a PE crashed", 1);
}

#[test]
fn a_gasnet_client_is_told_that_it_is_not_checked() {
    let program = Build::new("gasnet/hello.c");
    let outcome = program
        .flag("-DGASNET_SEQ")
        .compile()
        .job(2)
        .flag("--check")
        .run();
    outcome
        .assert_success()
        .assert_stderr_count("checking stopped: the program uses GASNet", 1);
}
