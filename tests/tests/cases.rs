//! Corners that OpenSHMEM libraries are known to get wrong. Each has a minimal program, followed by
//! tests of its whole kind. Zero lengths are in the conformance suite, which tries every routine.

use farside_tests::{Build, Job, Outcome, PE_COUNTS, program, requires, scratch, source};
use std::fs;

fn job(name: &str, pes: usize) -> Job {
    program(format!("cases/{name}.c")).job(pes)
}

/// Runs a program as its `// run:` line says: `pes=N [env=NAME=VALUE] [exit=STATUS]`.
fn run_as_annotated(name: &str) {
    let text = fs::read_to_string(source(format!("cases/{name}.c"))).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix("// run: "));
    let words = line.expect("the case has a run line").split(' ');
    let value = |key| words.clone().find_map(|word| word.strip_prefix(key));

    let pes = value("pes=").unwrap().parse().unwrap();
    let mut job = job(name, pes);
    if let Some((variable, setting)) = value("env=").and_then(|word| word.split_once('=')) {
        job = job.env(variable, setting);
    }
    let status = value("exit=").map_or(0, |status| status.parse().unwrap());
    job.run().assert_status(status);

    requires!("libfabric");
    for nodes in 2..=pes.min(3) {
        let spread = job.clone().flags(["--virtual-nodes", &nodes.to_string()]);
        spread.run().assert_status(status);
    }
}

macro_rules! minimal_cases {
    ($($name:ident),+) => {
        $(#[test]
        fn $name() {
            run_as_annotated(stringify!($name));
        })+
    };
}

minimal_cases!(
    alloc_too_large,
    fork_after_init,
    global_exit_zero,
    globals_symmetric,
    heap_size_fraction,
    init_repeated,
    lock_follows_writes,
    progress_without_calls,
    realloc_edges,
    team_split_edges,
    zero_length
);

/// With two PEs, the next holder is always the one that was written to, or the writer.
#[test]
fn lock_follows_writes_between_two_nodes() {
    requires!("libfabric");
    let job = job("lock_follows_writes", 2).flag("--virtual-nodes=2");
    job.run().assert_success();
}

/// Runs a program that uses `conformance/check.h`. Every PE must reach its end.
#[track_caller]
fn passes(name: &str, pes: usize, configure: impl FnOnce(Job) -> Job) -> Outcome {
    let outcome = configure(job(name, pes)).run();
    let ends = outcome.stdout.matches(" passed\n").count();
    outcome
        .assert_success()
        .assert(ends == pes, "every PE to pass");
    outcome
}

#[track_caller]
fn passes_at_every_size(name: &str, configure: impl Fn(Job) -> Job) {
    for pes in PE_COUNTS {
        let _ = passes(name, pes, &configure);
    }
}

const SIZE: &str = "SHMEM_SYMMETRIC_SIZE";
const OLD_SIZE: &str = "SMA_SYMMETRIC_SIZE";

#[test]
fn no_allocation_overflows() {
    passes_at_every_size("allocation_overflows", |job| job);
    let _ = passes("allocation_overflows", 2, |job| job.env(SIZE, "8m"));
}

#[test]
fn freed_memory_is_reused_cleanly() {
    passes_at_every_size("reused_memory", |job| job.env(SIZE, "4m"));
}

#[test]
fn heap_size_takes_every_spelling() {
    const SPELLINGS: &[(&str, u64)] = &[
        ("0", 0),
        ("0.0g", 0),
        ("1", 1),
        ("0.1", 1),
        ("4096", 4096),
        ("4096.1", 4097),
        ("4097", 4097),
        ("010000", 10_000),
        ("1000000", 1_000_000),
        ("100k", 100 << 10),
        ("100K", 100 << 10),
        ("20m", 20 << 20),
        ("20M", 20 << 20),
        ("3.1M", 3_250_586),
        (".5m", 1 << 19),
        ("0.5m", 1 << 19),
        ("2.m", 2 << 20),
        ("0.125g", 1 << 27),
        (".125G", 1 << 27),
        ("0.00001t", 10_995_117),
        ("0.00001T", 10_995_117),
        ("1e6", 1_000_000),
        ("2.5E2k", 250 << 10),
        ("5e-1m", 1 << 19),
        // Whatever follows the multiplier is ignored.
        ("20kk", 20 << 10),
        ("2MB", 2 << 20),
        ("2MiB", 2 << 20),
        ("2m or so", 2 << 20),
    ];
    for variable in [SIZE, OLD_SIZE] {
        for (spelling, bytes) in SPELLINGS {
            let _ = passes("heap_size", 2, |job| {
                job.env(variable, spelling).arg(bytes.to_string())
            });
        }
    }
}

#[test]
fn heap_size_may_be_unset_or_beyond_the_memory() {
    let _ = passes("heap_size", 2, |job| job);
    let _ = passes("heap_size", 2, |job| job.env(SIZE, "1t"));
}

#[test]
fn the_current_name_of_the_heap_size_wins() {
    for old in ["1m", "3m", "nonsense"] {
        let _ = passes("heap_size", 2, |job| {
            job.env(SIZE, "2m").env(OLD_SIZE, old).arg("2097152")
        });
    }
}

#[test]
fn invalid_heap_sizes_are_refused() {
    let malformed = ["m", ".", "-1", "-1m", "1x", "1.2.3", "0x10", "nan", "inf"];
    let too_large = ["18446744073709551616", "16777216t", "1e400"];
    for variable in [SIZE, OLD_SIZE] {
        for spelling in malformed.iter().chain(&too_large) {
            job("heap_size", 2)
                .env(variable, spelling)
                .run()
                .assert_failure()
                .assert_stdout("")
                .assert_stderr_contains(variable);
        }
    }
}

/// What a job of three PEs prints with this setting, apart from the program's own lines.
fn printed_with(variable: &str, value: &str) -> String {
    let outcome = passes("start_and_stop", 3, |job| job.env(variable, value));
    let lines = outcome.stdout.lines().chain(outcome.stderr.lines());
    let printed: Vec<_> = lines.filter(|line| !line.ends_with(" passed")).collect();
    printed.join("\n")
}

/// The standard lets these variables have any value.
fn each_switch(name: &str, check: impl Fn(&str) -> bool) {
    for prefix in ["SHMEM", "SMA"] {
        for value in ["1", "0", ""] {
            let printed = printed_with(&format!("{prefix}_{name}"), value);
            assert!(check(&printed), "{prefix}_{name}={value} gave {printed:?}");
        }
    }
}

#[test]
fn the_library_is_silent_by_default() {
    assert_eq!(printed_with("UNRELATED", "1"), "");
}

#[test]
fn the_version_is_printed_once() {
    each_switch("VERSION", |printed| {
        printed.matches(env!("CARGO_PKG_VERSION")).count() == 1 && printed.contains("1.6")
    });
}

#[test]
fn info_describes_every_standard_variable() {
    each_switch("INFO", |printed| {
        let describes = |name| printed.contains(&format!("SHMEM_{name}"));
        ["VERSION", "INFO", "SYMMETRIC_SIZE", "DEBUG"]
            .into_iter()
            .all(describes)
    });
}

#[test]
fn debug_prints_messages() {
    each_switch("DEBUG", |printed| !printed.is_empty());
}

#[test]
fn children_are_no_part_of_the_job() {
    for pes in [1, 3] {
        passes("forks", pes, |job| job).assert_quiet();
        passes("forks", pes, |job| job.arg("start_pes")).assert_quiet();
    }
}

fn global_exit(pes: usize, status: i32, caller: &str, others: &str) -> Outcome {
    let status = status.to_string();
    let outcome = job("global_exit", pes)
        .args([&status, caller, others])
        .run();
    outcome.assert_stderr_count("outlived", 0);
    outcome
}

#[test]
fn global_exit_gives_its_status_as_exit_would() {
    for status in [0, 1, 2, 77, 127, 128, 137, 255, 256, 257, -1] {
        for pes in [1, 3] {
            global_exit(pes, status, "main", "barrier")
                .assert_status(status & 0xff)
                .assert_stdout_contains("unflushed and unfinished");
        }
    }
}

#[test]
fn global_exit_ends_pes_whatever_they_are_doing() {
    let activities = [
        "barrier", "wait", "lock", "malloc", "finalize", "put", "compute", "sleep",
    ];
    for others in activities {
        global_exit(3, 0, "main", others)
            .assert_success()
            .assert_quiet();
        global_exit(3, 5, "nested", others).assert_status(5);
    }
    for others in ["barrier", "wait", "compute", "sleep"] {
        global_exit(3, 6, "thread", others)
            .assert_status(6)
            .assert_stdout_contains("unflushed and unfinished");
    }
}

#[test]
fn exit_handlers_and_destructors_run_to_their_end() {
    let program = program("cases/exit_handlers.cpp");
    for mode in [
        "barrier",
        "slow",
        "stack",
        "thread_local",
        "reading",
        "computing",
        "pthread_exit",
    ] {
        let folder = scratch();
        let outcome = program.job(2).arg(mode).current_dir(&folder).run();
        outcome.assert_success().assert_quiet();
        for name in ["saved0", "saved1"] {
            let saved = fs::read_to_string(folder.path().join(name)).unwrap();
            outcome.assert(saved == "saved", format!("{name} to be whole"));
        }
    }
}

#[test]
fn a_pe_killed_while_it_exits_fails_the_job() {
    requires!("libfabric");
    for nodes in ["1", "2"] {
        let (job, folder) = (program("cases/exit_handlers.cpp").job(2), scratch());
        let outcome = job
            .flags(["--virtual-nodes", nodes])
            .arg("killed")
            .current_dir(&folder)
            .run();
        outcome
            .assert_status(137)
            .assert_stderr_count("may be incomplete", 1);
    }
}

#[test]
fn programs_may_finalize_late_or_never() {
    requires!("libfabric");
    for flag in ["-O2", "-static-libfarside"] {
        let program = Build::new("cases/late_calls.c").flag(flag).compile();
        for nodes in ["1", "2"] {
            let job = |mode| program.job(2).flags(["--virtual-nodes", nodes]).arg(mode);
            job("handler")
                .run()
                .assert_success()
                .assert_stdout("2\n2\n");
            job("never").run().assert_success().assert_quiet();
            // A PE that leaves in mid-call may be missed by its peer, but must not hang.
            let outcome = job("signal").run();
            outcome.assert(
                matches!(outcome.status.code(), Some(0 | 1)),
                "the job to end",
            );
        }
    }
}

#[test]
fn a_late_pe_does_not_disturb_finalization() {
    requires!("libfabric");
    let job = job("late_calls", 8).flag("--virtual-nodes=8").arg("tardy");
    // Too few descriptors for the sockets, unless the library raises the limit.
    job.pe_wrapper(["sh", "-c", r#"ulimit -Sn 16 && exec "$@""#, "sh"])
        .run()
        .assert_success()
        .assert_quiet();
}

#[test]
fn one_of_several_global_exits_gives_the_status() {
    let outcome = global_exit(8, 10, "everyone", "barrier");
    let given = matches!(outcome.status.code(), Some(10..18));
    outcome.assert(given, "a status that some PE gave");
}

#[test]
fn initializations_nest_and_repeat() {
    passes_at_every_size("nested_init", |job| job.env(SIZE, "1m"));
}

#[test]
fn invalid_splits_are_refused() {
    passes_at_every_size("invalid_splits", |job| job);
}

#[test]
fn targets_need_make_no_calls() {
    for pes in [2, 3] {
        let _ = passes("passive_target", pes, |job| job);
    }
}

#[test]
fn every_kind_of_global_is_symmetric() {
    passes_at_every_size("kinds_of_global", |job| job);
}
