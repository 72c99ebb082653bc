//! OpenSHMEM 1.6, routine by routine. The checks are in `programs/conformance`.

use farside_tests::{Build, Job, PE_COUNTS, Program, conda, prefix, requires};
use std::collections::BTreeSet;
use std::ffi::OsStr;

/// Optimised programs take the header's inline path, and the others call the library.
const INLINE: &str = "-O2";
const LIBRARY: &str = "-O0";

fn build(topic: &str, optimisation: &str) -> Program {
    Build::new(format!("conformance/{topic}.c"))
        .flags(["-std=c11", optimisation])
        .compile()
}

/// Runs a program on `pes` PEs, with more `oshrun` flags. Every PE must reach its end.
fn launch(program: &Program, pes: usize, flags: &[&str]) {
    let outcome = program.job(pes).flags(flags).timeout(240).run();
    let expected: Vec<_> = (0..pes).map(|pe| format!("PE {pe} passed")).collect();
    outcome
        .assert_success()
        .assert(outcome.sorted_lines() == expected, "every PE to pass");
}

/// PEs and nodes: one PE a node, several, and an uneven split over a number that is no power of 2.
const CLUSTERS: [(usize, &str); 3] = [(2, "2"), (4, "2"), (5, "3")];

fn check_across_nodes(topic: &str) {
    requires!("libfabric");
    let program = build(topic, INLINE);
    for (pes, nodes) in CLUSTERS {
        launch(&program, pes, &["--virtual-nodes", nodes]);
    }
    for mode in ["FARSIDE_RDMA=off", "FARSIDE_BASIC_REGISTRATION=on"] {
        launch(&program, 2, &["--virtual-nodes", "2", "-x", mode]);
    }
    if topic == "collectives" {
        // Where memory is pinned, a root's data reaches its node's leader in another way.
        let pinning = "FARSIDE_BASIC_REGISTRATION=on";
        launch(&program, 3, &["--virtual-nodes", "2", "-x", pinning]);
    }
    if let Some(newer) = conda::prefix() {
        let library = format!("FARSIDE_LIBFABRIC={}/lib/libfabric.so.1", newer.display());
        launch(&program, 3, &["--virtual-nodes", "2", "-x", &library]);
    }
}

fn check(topic: &str, optimisation: &str) {
    let program = build(topic, optimisation);
    for pes in PE_COUNTS {
        launch(&program, pes, &[]);
    }
}

/// The programs assume nothing that the standard does not promise.
fn check_under_chaos(topic: &str) {
    let program = build(topic, INLINE);
    launch(&program, 3, &["--chaos", "1"]);
    // The other topics take several seconds across nodes, and add no rule of ordering.
    if ["contexts", "locks", "ordering", "threads", "waits"].contains(&topic) {
        requires!("libfabric");
        launch(&program, 3, &["--chaos", "2", "--virtual-nodes", "2"]);
    }
}

macro_rules! topics {
    ($($topic:ident),+) => {
        const TOPICS: &[&str] = &[$(stringify!($topic)),+];

        $(mod $topic {
            #[test]
            fn inline() {
                super::check(stringify!($topic), super::INLINE);
            }

            #[test]
            fn library() {
                super::check(stringify!($topic), super::LIBRARY);
            }

            #[test]
            fn under_chaos() {
                super::check_under_chaos(stringify!($topic));
            }

            #[test]
            fn across_nodes() {
                super::check_across_nodes(stringify!($topic));
            }
        })+
    };
}

farside_tests::with_topics!(topics);

/// The dynamic symbols of `file` that `nm` gives one of these `kinds`, without their versions.
fn symbols(file: impl AsRef<OsStr>, kinds: &[&str]) -> BTreeSet<String> {
    let listing = Job::command("nm").args(["-D", "-P"]).arg(file).run();
    let lines = listing.assert_success().stdout.lines();
    lines
        .filter_map(|line| {
            let mut words = line.split(' ');
            let name = words.next()?.split('@').next()?;
            kinds.contains(&words.next()?).then(|| name.to_owned())
        })
        .collect()
}

#[test]
fn every_exported_routine_is_called() {
    let exported = symbols(prefix().join("lib/libfarside.so"), &["T", "W", "i"]);
    let is_profiling_name =
        |name: &str| name.strip_prefix('p').is_some_and(|n| exported.contains(n));
    let mut routines = exported.clone();
    // `recovery/unwinding.cpp` calls these, through the header of that extension.
    let for_cxx = ["farside_run_resilient_with", "farside_prepare_to_leave"];
    let is_extension = |name: &str| name.starts_with("shmemx_") || for_cxx.contains(&name);
    routines.retain(|name| !is_profiling_name(name) && !is_extension(name));
    // `fortran.rs` and `gasnet.rs` make the same check of their routines.
    routines.retain(|name| !name.ends_with('_') && !name.starts_with("gasnet"));
    assert!(routines.contains("shmem_init") && routines.contains("start_pes"));

    let called: BTreeSet<_> = TOPICS
        .iter()
        .flat_map(|topic| symbols(build(topic, LIBRARY), &["U"]))
        .collect();
    let missed: Vec<_> = routines.difference(&called).collect();
    assert!(missed.is_empty(), "no program calls {missed:?}");
}
