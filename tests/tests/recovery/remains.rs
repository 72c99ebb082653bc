//! A repair frees what it replaces, but not while a thread may be looking at it.

use farside_tests::{Job, program, requires};

fn job(scenario: &str, repairs: u32) -> Job {
    let job = program("recovery/remains.c").job(4);
    job.args([scenario, &repairs.to_string()])
        // Freed memory neither counts as allocated nor keeps its contents.
        .env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")
        .env("MALLOC_PERTURB_", "165")
}

/// The allocator's rounding moves the allocation a little.
fn assert_level(job: Job) {
    let outcome = job.timeout(240).run();
    let mut lines = outcome.assert_success().stdout.lines();
    let growth = lines
        .find_map(|line| line.strip_prefix("grew by "))
        .unwrap();
    let growth: Vec<i64> = growth.split(' ').flat_map(str::parse).collect();
    let is_level = matches!(growth[..], [..=2048, ..=0, ..=8192]);
    outcome.assert(is_level, "no growth");
}

#[test]
fn repairs_on_one_node_leave_nothing() {
    assert_level(job("stays_level", 400));
}

#[test]
fn repairs_across_nodes_leave_nothing() {
    requires!("libfabric");
    // The `net` provider of libfabric 1.17 leaks.
    let job = job("stays_level", 16).env("FARSIDE_PROVIDER", "tcp");
    assert_level(job.flag("--virtual-nodes=2"));
}

#[test]
fn threads_may_call_throughout_repairs() {
    requires!("libfabric");
    let job = |repairs| job("calls_throughout_in_a_run", repairs).timeout(180);
    for job in [job(60), job(12).flag("--virtual-nodes=2")] {
        assert_eq!(job.run().assert_success().sorted_lines().len(), 4);
    }
}

#[test]
fn a_stopped_thread_keeps_its_team_until_it_ends() {
    let outcome = job("stops_a_thread", 8).run();
    assert_eq!(outcome.assert_success().sorted_lines().len(), 4);
}

#[test]
fn a_thread_that_misses_the_repairs_of_a_run_still_leaves_its_call() {
    for style in ["sleep", "spin"] {
        let job = job("stops_a_thread_in_a_run", 2).env("FARSIDE_WAIT", style);
        assert_eq!(job.run().assert_success().sorted_lines().len(), 4);
    }
}

#[test]
fn a_thread_that_comes_late_to_a_team_of_a_past_era_leaves_its_call() {
    let outcome = job("stops_a_thread_before_its_wait", 2).run();
    assert_eq!(outcome.assert_success().sorted_lines().len(), 4);
}
