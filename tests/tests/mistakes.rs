//! A mistake ends the job with one message that names the PE, the routine, the line and the cause.

use farside_tests::{Build, Job, Outcome, Program, program, requires, scratch, source};

const ARGUMENTS: &str = "mistakes/arguments.c";
const TOGETHER: &str = "mistakes/together.c";

/// `file:line` of the first line that holds `marker`.
fn place(file: &str, marker: &str) -> String {
    let text = std::fs::read_to_string(source(file)).unwrap();
    let line = text.lines().position(|line| line.contains(marker));
    format!(
        "{file}:{}",
        line.unwrap_or_else(|| panic!("no {marker}")) + 1
    )
}

fn case(file: &str, name: &str) -> String {
    place(file, &format!("(\"{name}\")"))
}

fn assert_one_message(outcome: &Outcome, parts: &[&str]) {
    outcome.assert_failure().assert_stderr_count("farside: ", 1);
    for part in parts {
        outcome.assert_stderr_contains(part);
    }
}

/// Each mistake's name, routine and cause.
#[rustfmt::skip]
const BAD_ARGUMENTS: &[(&str, &str, &str)] = &[
    ("pe too large", "shmem_long_p", "pe is 3, which is out of range: the job has PEs 0 to 2"),
    ("pe negative", "shmem_getmem", "pe is -1, which is out of range"),
    ("pe of atomic", "shmem_long_atomic_inc", "pe is 8"),
    ("pe in team", "shmem_ctx_long_p", "the team has PEs 0 to 0"),
    ("pe of quiet", "shmem_pe_quiet", "pe is 3"),
    ("root", "shmem_long_broadcast", "PE_root is 3"),
    ("stack", "shmem_long_put", "is not symmetric: it is on the stack"),
    ("malloc", "shmem_long_p", "is not symmetric: it is in private memory, such as malloc's"),
    ("null", "shmem_long_g", "source (0x0) is not symmetric: it is a null pointer"),
    ("library", "shmem_putmem", "not in the executable"),
    ("stack wait", "shmem_long_wait_until", "on the stack"),
    ("stack lock", "shmem_set_lock", "on the stack"),
    ("stack signal", "shmem_putmem_signal", "sig_addr"),
    ("stack reduce", "shmem_long_sum_reduce", "on the stack"),
    ("stack pSync", "shmem_barrier", "pSync"),
    ("constant", "shmem_long_p", "is a read-only constant"),
    ("freed", "shmem_long_p", "was it freed?"),
    ("past heap", "shmem_long_put", "it is 16 bytes long, and only 8 remain"),
    ("past globals", "shmem_getmem", "leaves symmetric memory"),
    ("past by stride", "shmem_long_iput", "it is 72 bytes long, and only 64 remain"),
    ("negative count", "shmem_long_put", "is the count negative?"),
    ("stride", "shmem_long_iget", "the stride sst is 0, but must be at least 1"),
    ("null source", "shmem_long_put", "source is a null pointer"),
    ("misaligned", "shmem_long_atomic_add", "is not aligned"),
    ("comparison", "shmem_long_wait_until", "cmp is 99"),
    ("signal operation", "shmem_putmem_signal", "sig_op is 99"),
    ("free malloc", "shmem_free", "did not come from shmem_malloc"),
    ("free global", "shmem_free", "it is a global variable"),
    ("free interior", "shmem_free", "points 8 bytes into a block"),
    ("double free", "shmem_free", "double free"),
    ("realloc freed", "shmem_realloc", "is not allocated"),
    ("alignment", "shmem_align", "alignment is 24"),
    ("dead team", "shmem_team_sync", "it was destroyed"),
    ("dead context", "shmem_ctx_long_p", "it was destroyed"),
    ("invalid context", "shmem_ctx_long_p", "SHMEM_CTX_INVALID"),
    ("destroy world", "shmem_team_destroy", "predefined"),
    ("unheld lock", "shmem_clear_lock", "is not held"),
    ("outside set", "shmem_barrier", "does not include this PE"),
    ("set too large", "shmem_long_sum_to_all", "is out of range"),
    ("overlap", "shmem_long_sum_reduce", "overlap"),
    ("alltoall in place", "shmem_long_alltoall", "can't work in place"),
    ("another's lock", "shmem_clear_lock", "is not held by this PE"),
];

fn assert_bad_arguments_are_explained(program: &Program) {
    for (name, routine, cause) in BAD_ARGUMENTS {
        let outcome = program.job(3).arg(name).run();
        let line = format!("{}: ", case(ARGUMENTS, name));
        assert_one_message(&outcome, &[&format!("PE 2: {routine} at "), &line, cause]);
        outcome
            .assert_status(1)
            .assert_stdout_contains("before the mistake");
    }
}

#[test]
fn bad_arguments_to_inline_routines() {
    assert_bad_arguments_are_explained(&program(ARGUMENTS));
}

#[test]
fn bad_arguments_to_the_static_library() {
    assert_bad_arguments_are_explained(
        &Build::new(ARGUMENTS)
            .flags(["-O0", "-static-libfarside"])
            .compile(),
    );
}

#[test]
fn without_debug_information_there_is_no_line() {
    let outcome = Build::new(ARGUMENTS)
        .flag("-g0")
        .compile()
        .job(2)
        .arg("stack")
        .run();
    assert_one_message(&outcome, &["farside: PE 1: shmem_long_put: dest ("]);
}

#[test]
fn a_mistake_that_every_pe_makes_is_reported_once() {
    for (name, cause) in [
        ("everyone", "out of range"),
        ("early put", "called before shmem_init"),
        ("early query", "called before shmem_init"),
        ("early barrier", "called before shmem_init"),
        ("early quiet", "called before shmem_init"),
        ("late put", "called after shmem_finalize"),
    ] {
        let program = program(ARGUMENTS);
        for job in [program.job(8), program.alone()] {
            assert_one_message(&job.arg(name).run(), &[&case(ARGUMENTS, name), cause]);
        }
    }
}

#[test]
fn settings_that_do_not_parse() {
    for (name, value, cause) in [
        ("SHMEM_SYMMETRIC_SIZE", "lots", "expected a number"),
        ("SMA_SYMMETRIC_SIZE", "1e30", "does not fit"),
        (
            "FARSIDE_WAIT",
            "",
            "expected one of auto, spin, yield, sleep",
        ),
    ] {
        let outcome = program(ARGUMENTS).job(4).arg("none").env(name, value).run();
        assert_one_message(
            &outcome,
            &["shmem_init", &format!("{name}={value:?}"), cause],
        );
    }
}

#[test]
fn a_misspelled_setting_draws_one_warning_and_has_no_effect() {
    let job = program(ARGUMENTS).job(3).arg("none");
    let job = job.env("FARSIDE_WIAT", "sleep").env("FARSIDE_HOME", "/opt");
    let outcome = job.env("SMA_INFO", "1").env("FARSIDE_RDMA", "off").run();
    outcome.assert_success();
    assert_eq!(
        outcome.stderr,
        "farside: warning: FARSIDE_WIAT is not a setting; did you mean FARSIDE_WAIT?\n"
    );
    for (name, value) in [("FARSIDE_WAIT", "auto"), ("FARSIDE_RDMA", "off")] {
        outcome.assert_stdout_contains(&format!("  {name:<26} {value}\n"));
    }
}

#[test]
fn crashes_name_the_signal_and_the_line() {
    let program = Build::new(ARGUMENTS).flag("-O1").compile();
    for (name, signal, status, line) in [
        ("segfault", "SIGSEGV", 139, case(ARGUMENTS, "segfault")),
        (
            "segfault in put",
            "SIGSEGV",
            139,
            case(ARGUMENTS, "segfault in put"),
        ),
        ("abort", "SIGABRT", 134, case(ARGUMENTS, "abort")),
        ("overflow", "SIGSEGV", 139, ARGUMENTS.to_owned()),
        ("killed", "SIGKILL", 137, String::new()),
    ] {
        let outcome = program.job(3).arg(name).run();
        assert_one_message(&outcome, &["PE 2 ", signal, &line]);
        outcome.assert_status(status);
    }
}

fn together(name: &str, pes: usize) -> Job {
    program(TOGETHER).job(pes).arg(name)
}

#[test]
fn pes_that_disagree() {
    for (name, parts) in [
        (
            "sizes",
            &["shmem_malloc", "different sizes", "100", "200"][..],
        ),
        ("frees", &["shmem_free", "different blocks"]),
        ("roots", &["different roots"]),
        ("counts", &["different sizes", "8192"]),
        ("triplets", &["describes another team"]),
        (
            "operators",
            &[
                "shmem_long_sum_reduce",
                "shmem_long_min_reduce",
                "types or operations",
            ],
        ),
        (
            "collectives",
            &[
                "different collectives",
                "shmem_barrier_all",
                "shmem_long_fcollect",
            ],
        ),
        (
            "skipped malloc",
            &["different collectives", "shmem_malloc", "shmem_barrier_all"],
        ),
    ] {
        let outcome = together(name, 3).run();
        assert_one_message(&outcome, parts);
        outcome.assert_stderr_contains(&case(TOGETHER, name));
    }
}

/// A large team on a crowded node shares out the comparing.
#[test]
fn one_of_many_that_disagrees() {
    for name in ["first differs", "middle differs", "sizes"] {
        let outcome = together(name, 40).env("FARSIDE_WAIT", "yield").run();
        assert_one_message(&outcome, &["different sizes", "100", "200"]);
    }
}

#[test]
fn a_pe_that_exits_while_others_wait() {
    let line = place(TOGETHER, "\"closing\"");
    for name in ["exit", "return"] {
        let parts = [
            "shmem_barrier_all",
            &line,
            "waits for PE 2, which has exited with status 0",
        ];
        assert_one_message(&together(name, 3).run(), &parts);
    }
    let outcome = together("failure", 3).run();
    assert_one_message(&outcome, &["PE 2", "status 3"]);
    outcome.assert_status(3);
}

#[test]
fn deadlocks_say_who_waits_where_for_whom() {
    let closing = format!("{}, waits for PE 3", place(TOGETHER, "\"closing\""));
    let flag = format!(
        "{}, waits for any PE to make its variable >= 5 (it is 0)",
        case(TOGETHER, "flag")
    );
    for (name, parts) in [
        (
            "flag",
            &[
                "PEs 0 to 2: in shmem_barrier_all",
                &closing,
                "PE 3: in shmem_long_wait_until",
                &flag,
            ][..],
        ),
        ("flags", &["element 0 of its 3 variables != 0"]),
        (
            "other set",
            &[&closing, "PE 3: in shmem_barrier at", "waits for PE 0"],
        ),
        (
            "joined",
            &[
                "PEs 0 to 3: in shmem_long_wait_until",
                &place(TOGETHER, "\"in a thread\""),
            ],
        ),
        (
            "locks",
            &[
                "a lock that PE 0 holds",
                "a lock that PE 3 holds",
                &place(TOGETHER, "\"second lock\""),
            ],
        ),
    ] {
        let outcome = together(name, 4).run();
        assert_one_message(&outcome, parts);
        outcome.assert_stderr_contains("deadlock");
    }
    assert_one_message(
        &program(TOGETHER).alone().arg("flag").run(),
        &["deadlock", &flag],
    );
    assert_one_message(&together("flag", 64).run(), &["PEs 0 to 62: ", &flag]);
}

#[test]
fn a_deadlock_can_be_left_for_a_debugger() {
    let job = together("flag", 2).env("FARSIDE_DEADLOCK", "warn").spawn();
    job.wait_until("the warning", |job| {
        job.stderr().contains("warning: deadlock")
    });
    assert!(!job.has_exited());
}

#[test]
fn slow_programs_are_not_accused() {
    let names = [
        "slow pe",
        "sleeping thread",
        "computing thread",
        "alarm",
        "interrupt",
        "relay",
    ];
    // Threads inherit the program's name, and must not pass for the library's own.
    let folder = scratch();
    let copy = folder.path().join("farside-test");
    std::os::unix::fs::symlink(program(TOGETHER).path(), &copy).unwrap();
    for job in names.map(|name| Job::new(&copy, 3).arg(name).spawn()) {
        job.wait().assert_success().assert_quiet();
    }
}

fn across_nodes(job: Job) -> Outcome {
    job.flags(["--virtual-nodes", "2"]).run()
}

#[test]
fn mistakes_across_nodes_get_one_message_too() {
    requires!("libfabric");
    for (name, cause) in [
        ("everyone", "out of range"),
        ("past heap", "leaves symmetric memory"),
        ("null source", "source is a null pointer"),
        ("misaligned", "is not aligned"),
        ("freed", "was it freed?"),
        ("constant", "is a read-only constant"),
        ("unheld lock", "is not held"),
        ("segfault", "PE 3 crashed with SIGSEGV"),
    ] {
        let outcome = across_nodes(Build::new(ARGUMENTS).flag("-O1").compile().job(4).arg(name));
        assert_one_message(&outcome, &[&case(ARGUMENTS, name), cause]);
    }
    for (name, parts) in [
        ("sizes", &["different sizes", "100", "200"][..]),
        ("collectives", &["shmem_barrier_all", "shmem_long_fcollect"]),
        ("counts", &["different sizes", "8192"]),
        ("two roots", &["different roots"]),
        ("long counts", &["different sizes", "262144", "262136"]),
        ("alltoall", &["shmem_barrier_all", "shmem_long_alltoall"]),
        (
            "return",
            &["shmem_barrier_all", "an exit without shmem_finalize"],
        ),
        ("exit", &["PE 1"]),
        ("failure", &["PE 1", "status 3"]),
    ] {
        assert_one_message(&across_nodes(together(name, 2)), parts);
    }
}

#[test]
fn deadlocks_across_nodes() {
    requires!("libfabric");
    for (name, parts) in [
        (
            "flag",
            &[
                "PE 3: in shmem_long_wait_until",
                "shmem_barrier_all",
                &case(TOGETHER, "flag"),
            ][..],
        ),
        ("locks", &["PEs 0, 3: in shmem_set_lock"]),
    ] {
        let outcome = across_nodes(together(name, 4));
        assert_one_message(&outcome, parts);
        outcome.assert_stderr_contains("deadlock");
    }
    for name in ["slow pe", "sleeping thread", "relay"] {
        across_nodes(together(name, 3))
            .assert_success()
            .assert_quiet();
    }
}
