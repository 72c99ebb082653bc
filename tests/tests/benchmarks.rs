//! The benchmarks' applications and sweeps, at small sizes. Each checks its own result.

use farside_tests::{Build, Job, Program, requires, root, scratch};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

/// Each with its arguments, and an edit that loses some of what it communicates.
const APPS: [(&str, &[&str], [&str; 2]); 4] = [
    (
        "gups",
        &["10", "3000"],
        [
            "shmem_ulong_atomic_xor",
            "if (i != 7) shmem_ulong_atomic_xor",
        ],
    ),
    (
        "sort",
        &["5000"],
        ["length, pe);\n    }", "length - 1, pe);\n    }"],
    ),
    ("bfs", &["9"], ["owner != me ||", "owner == me &&"]),
    (
        "transpose",
        &["100"],
        ["count * side, pe", "count * side - 1, pe"],
    ),
];

fn build(source: &Path) -> Build {
    // The cache of programs knows nothing of these headers.
    let (folder, mut headers) = (root().join("bench/apps"), DefaultHasher::new());
    for name in ["app.h", "bare.h"] {
        fs::read(folder.join(name)).unwrap().hash(&mut headers);
    }
    let version = format!("-DHEADER_VERSION={}", headers.finish());
    Build::new(source).flag(version).flag("-I").flag(folder)
}

/// Jobs on one node, with a node for each PE, and with both kinds of neighbour.
fn placements(program: &Program) -> [Job; 4] {
    [(2, "1"), (7, "1"), (3, "3"), (5, "2")]
        .map(|(pes, nodes)| program.job(pes).flags(["--virtual-nodes", nodes]))
}

#[test]
fn applications_pass_their_checks() {
    requires!("libfabric");
    for (name, arguments, _) in APPS {
        let program = build(&root().join(format!("bench/apps/{name}.c"))).compile();
        for job in placements(&program).into_iter().chain([program.job(1)]) {
            let outcome = job.args(arguments).run();
            outcome.assert_success().assert_stdout_contains(name);
        }
        let outcome = program.job(2).arg("8x").run();
        outcome.assert_status(2).assert_stderr_count("usage: ", 1);
    }
}

#[test]
fn applications_pass_their_checks_on_bare_instructions() {
    for (name, arguments, _) in APPS {
        let build = build(&root().join(format!("bench/apps/{name}.c")));
        let program = build.flags(["-include", "bare.h"]).compile();
        let outcome = program.job(3).args(arguments).run();
        outcome.assert_success().assert_stdout_contains(name);
        let imports = Job::command("nm").arg("-u").arg(&program).run();
        let communicates = |routine| imports.stdout.contains(routine);
        let is_bare = !["_put", "_atomic_"].into_iter().any(communicates);
        imports
            .assert_success()
            .assert(is_bare, "no call to move data");
    }
}

#[test]
fn applications_notice_lost_data() {
    let folder = scratch();
    for (name, arguments, [right, wrong]) in APPS {
        let text = fs::read_to_string(root().join(format!("bench/apps/{name}.c"))).unwrap();
        assert!(text.contains(right), "{name} has changed");
        let file = folder.path().join(format!("{name}.c"));
        fs::write(&file, text.replace(right, wrong)).unwrap();
        let outcome = build(&file).compile().job(2).args(arguments).run();
        outcome.assert_status(1).assert_stderr_contains(" wrong");
    }
}

/// Both limits are in bytes, and the sizes double in between.
fn assert_sweep_is_right(job: Job, least: &str, most: &str) {
    let operations = ["put", "get", "broadcast", "reduce", "alltoall"];
    let outcome = job.args([least, most]).args(operations).run();
    outcome.assert_success();
    for operation in operations {
        outcome.assert_stdout_contains(&format!("{operation}:{most} "));
    }
}

/// The sizes pass every one at which a collective changes its method.
#[test]
fn sweeps_move_the_right_data() {
    requires!("libfabric");
    let program = Build::new(root().join("bench/sweep.c")).compile();
    for job in placements(&program) {
        assert_sweep_is_right(job, "1000", "1024000");
    }
    for pes in [3, 4] {
        assert_sweep_is_right(program.job(pes), "600008", "600008");
    }
}

#[test]
fn a_large_team_on_a_crowded_node_moves_the_right_data() {
    let program = Build::new(root().join("bench/sweep.c")).compile();
    assert_sweep_is_right(program.job(40).env("FARSIDE_WAIT", "yield"), "320", "1280");
}

/// Two doublings, and two nodes that delegate.
#[test]
fn arrays_are_carried_through_every_kind_of_step() {
    requires!("libfabric");
    let program = Build::new(root().join("bench/sweep.c")).compile();
    let job = program.job(6).flags(["--virtual-nodes", "6"]);
    assert_sweep_is_right(job, "16008", "256128");
}

/// The first is just too long for the largest packet, and the smallest buffers cut everything up.
#[test]
fn collectives_move_messages_of_several_packets() {
    requires!("libfabric");
    let program = Build::new(root().join("bench/sweep.c")).compile();
    for (buffers, least, most) in [("64M", "32936", "131744"), ("1M", "1024", "131072")] {
        let job = program.job(4).flags(["--virtual-nodes", "3"]);
        assert_sweep_is_right(job.env("FARSIDE_NETWORK_BUFFERS", buffers), least, most);
    }
}
