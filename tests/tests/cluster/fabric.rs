//! What PEs say when the network can't be used.

use farside_tests::{Build, Job, Outcome, program, requires};

const PROGRAM: &str = "mistakes/together.c";

fn assert_refused(job: Job, cause: &str) -> Outcome {
    let outcome = job.flag("--virtual-nodes=2").run();
    outcome
        .assert_status(1)
        .assert_stderr_count("farside: ", 1)
        .assert_stderr_contains(cause);
    outcome
}

#[test]
fn a_missing_libfabric_is_named_and_one_node_needs_none() {
    let job = program(PROGRAM)
        .job(4)
        .arg("none")
        .env("FARSIDE_LIBFABRIC", "/no/libfabric.so");
    job.run().assert_success();
    assert_refused(job, "cannot load libfabric (/no/libfabric.so)")
        .assert_stderr_contains("on node virtual-");
}

#[test]
fn an_unusable_provider_is_named() {
    requires!("libfabric");
    let job = program(PROGRAM)
        .job(2)
        .arg("none")
        .env("FARSIDE_PROVIDER", "pigeon");
    assert_refused(job, "no usable provider").assert_stderr_contains("pigeon");
}

#[test]
fn an_unknown_congestion_control_is_named() {
    requires!("libfabric");
    let job = program(PROGRAM).job(2).arg("none");
    let job = job.env("FARSIDE_TCP_CONGESTION", "gridlock");
    assert_refused(job, "congestion control \"gridlock\"")
        .assert_stderr_contains("tcp_available_congestion_control");
}

#[test]
fn different_executables_are_refused() {
    requires!("libfabric");
    let programs = ["-O1", "-O2"].map(|level| Build::new(PROGRAM).flag(level).compile());
    let choose = r#"[ "$FARSIDE_PE" = 0 ] || shift; exec "$1" none"#;
    let job = Job::new("sh", 2)
        .args(["-c", choose, "sh"])
        .args(programs.iter().map(|program| program.path()));
    assert_refused(job.clone(), "run different executables").assert_stderr_contains("virtual-1");
    job.run()
        .assert_failure()
        .assert_stderr_count("run different executables", 1);
}
