//! The examples and the conformance programs get no finding.

use crate::report::check;
use farside_tests::{Build, Job, requires, root};
use std::fs;

#[track_caller]
fn assert_clean(job: Job, nodes: usize) {
    let (outcome, findings) = check(job, nodes);
    outcome.assert(findings.is_empty(), "no finding");
    outcome.assert_success();
}

/// Arguments that keep an example short, yet past its first checkpoint.
fn arguments(example: &str) -> &'static [&'static str] {
    match example {
        "blocks" => &["4", "32", "0"],
        "checksums" => &["48"],
        "ghosts" => &["120", "16", "0"],
        "heat" | "heat_resilient" => &["32", "32", "120"],
        "kmers" => &["5000"],
        "shrinking" => &["40"],
        "workers" => &["8"],
        _ => &[],
    }
}

#[test]
fn examples() {
    requires!("libfabric");
    let entries = fs::read_dir(root().join("examples")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|e| e == "c")) {
        let arguments = arguments(path.file_stem().unwrap().to_str().unwrap());
        for flag in [None, Some("--check")] {
            let program = Build::new(&path).flags(flag).compile();
            for nodes in [1, 2] {
                assert_clean(program.job(4).args(arguments), nodes);
            }
        }
    }
}

fn conformance(topic: &str) {
    requires!("libfabric");
    let build = Build::new(format!("conformance/{topic}.c")).flag("-std=c11");
    // `conformance.rs` makes the unchanged build too, so it is in the cache.
    for flags in [&["-O2"][..], &["-O0", "--check"]] {
        let program = build.clone().flags(flags).compile();
        assert_clean(program.job(3), 1);
        // Between nodes the checker makes up to three round trips of each atomic, and on a busy
        // machine each waits for a CPU. Ten rounds of contention still pass through every routine.
        let rounds = (topic == "atomics").then_some("10");
        assert_clean(program.job(3).args(rounds), 2);
    }
}

macro_rules! topics {
    ($($topic:ident),+) => {
        $(#[test]
        fn $topic() {
            conformance(stringify!($topic));
        })+
    };
}

farside_tests::with_topics!(topics);
