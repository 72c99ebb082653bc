//! Sets, groups and the other proposals. The checks are in `programs/groups` and `programs/proposals`.

use farside_tests::{Build, Job, Program, requires, scratch, tools};
use std::fs;

/// PEs and nodes.
const ONE_NODE: [(usize, usize); 3] = [(1, 1), (2, 1), (7, 1)];
const CLUSTERS: [(usize, usize); 2] = [(2, 2), (5, 3)];

fn build(name: &str) -> Program {
    Build::new(name)
        .flags(["-std=c11", "-O1", "-pthread"])
        .compile()
}

fn job(program: &Program, (pes, nodes): (usize, usize)) -> Job {
    match nodes {
        1 => program.job(pes),
        _ => program
            .job(pes)
            .flags(["--virtual-nodes", &nodes.to_string()]),
    }
}

fn assert_passes(job: Job, pes: usize) {
    let outcome = job.timeout(120).run();
    let passed = outcome
        .stdout
        .lines()
        .filter(|line| line.ends_with(" passed"));
    outcome
        .assert_success()
        .assert(passed.count() == pes, "every PE to pass");
}

fn check(name: &str, shapes: &[(usize, usize)]) {
    let program = build(name);
    for &(pes, nodes) in shapes {
        assert_passes(job(&program, (pes, nodes)).arg(nodes.to_string()), pes);
    }
}

macro_rules! programs {
    ($($name:ident: $file:literal),+) => {
        $(mod $name {
            use super::*;

            #[test]
            fn on_one_node() {
                check($file, &ONE_NODE);
            }

            #[test]
            fn across_nodes() {
                requires!("libfabric");
                check($file, &CLUSTERS);
            }
        })+
    };
}

programs!(
    groups: "groups/groups.c",
    blocking: "proposals/proposals.c",
    requests: "proposals/requests.c"
);

#[test]
fn thousands_of_groups_live_at_once_and_their_memory_is_reused() {
    assert_passes(build("groups/groups.c").job(2).arg("thousands"), 2);
}

/// Above 32 PEs on a node, the slices take several rounds to show.
#[test]
fn alltoallv_works_on_a_full_node() {
    let program = Build::new("proposals/wide_alltoallv.c").compile();
    program
        .job(34)
        .run()
        .assert_success()
        .assert_stdout("exchanged\n");
}

#[test]
fn the_original_spellings_work_in_c_and_cxx() {
    requires!("libfabric", "g++");
    let build = Build::new("proposals/spellings.c").flags(["-pedantic", "-Wshadow"]);
    assert_passes(build.clone().flag("-std=c11").compile().job(8), 8);
    assert_passes(job(&build.cxx().compile(), (8, 2)), 8);
}

#[test]
fn the_proposals_survive_a_crash() {
    requires!("libfabric");
    check("proposals/recovery.c", &[(4, 1), (4, 2)]);
}

/// A private mount shows the job a machine in which each of two CPUs is a domain.
#[test]
fn numa_teams_follow_the_domains() {
    requires!("namespaces");
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status
        .lines()
        .find_map(|line| line.strip_prefix("Cpus_allowed_list:"))
        .unwrap();
    let cpus: Vec<_> = allowed.trim().split([',', '-']).take(2).collect();
    if cpus.len() < 2 {
        return tools::skip("it needs two CPUs");
    }
    let nodes = scratch();
    fs::write(nodes.path().join("online"), "0,3\n").unwrap();
    for (domain, cpu) in ["node0", "node3"].iter().zip(&cpus) {
        fs::create_dir(nodes.path().join(domain)).unwrap();
        fs::write(nodes.path().join(domain).join("cpulist"), cpu).unwrap();
    }
    let mount = r#"mount --bind "$0" /sys/devices/system/node && exec "$@""#;
    let job = build("proposals/numa.c")
        .job(5)
        .args(&cpus)
        .args(["1", "2", "3", "2", "1"]);
    let job = job.wrapper([
        "unshare",
        "--mount",
        "sh",
        "-c",
        mount,
        nodes.path().to_str().unwrap(),
    ]);
    let outcome = job.run();
    let expected = [
        "PE 0: domain 0 with 0 4",
        "PE 1: domain 3 with 1 3",
        "PE 2: domain -1 with 2",
        "PE 3: domain 3 with 1 3",
        "PE 4: domain 0 with 0 4",
    ];
    outcome
        .assert_success()
        .assert(outcome.sorted_lines() == expected, expected.join("\n"));
}

#[test]
fn mistakes_are_named() {
    let program = build("proposals/mistakes.c");
    for (mistake, words) in [
        ("set freed twice", ["shmemx_set_free", "it was freed"]),
        ("freed group", ["shmemx_group_barrier", "is not valid"]),
        ("null group", ["shmemx_group_barrier", "group is null"]),
        ("ready-made group", ["shmemx_group_free", "ready-made"]),
        (
            "absent member",
            ["shmemx_create_group_from_set", "deadlock"],
        ),
        (
            "counts",
            ["shmemx_long_alltoallv", "dest_counts here expects"],
        ),
        ("lock not held", ["shmemx_team_clear_lock", "not held"]),
        ("sizes", ["shmemx_team_malloc", "different sizes"]),
        (
            "world's block",
            ["shmemx_team_free", "not a block of a team"],
        ),
        ("team's block", ["shmem_free", "shmemx_team_free"]),
        ("different collectives", ["_nb", "different collectives"]),
        (
            "private buffer",
            ["shmemx_long_sum_reduce_nb", "not symmetric"],
        ),
        ("unmatched", ["deadlock", "collective"]),
        ("stale request", ["shmemx_request_wait", "is not valid"]),
    ] {
        let outcome = program.job(2).arg(mistake).run();
        for word in words {
            outcome.assert_status(1).assert_stderr_contains(word);
        }
    }
}

#[test]
fn alltoallv_checks_counts_across_nodes() {
    requires!("libfabric");
    let outcome = job(&build("proposals/mistakes.c"), (2, 2))
        .arg("counts")
        .run();
    outcome
        .assert_status(1)
        .assert_stderr_contains("dest_counts here expects");
}

#[test]
fn a_late_member_of_a_non_blocking_collective_is_no_deadlock() {
    assert_passes(build("proposals/mistakes.c").job(2).arg("late"), 2);
}
