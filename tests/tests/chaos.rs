//! `oshrun --chaos`. The tests of conformance, Fortran and Rust also run their programs under it.

use farside_tests::{Build, Job, program, requires, root};

const CASES: [&str; 12] = [
    "missing_fence",
    "fence_for_quiet",
    "missing_quiet",
    "quiet_for_another_pe",
    "sync_for_barrier",
    "early_reuse",
    "early_use",
    "early_fetch",
    "wrong_context",
    "unlock_of_another_context",
    "signal_for_fence",
    "last_element",
];
const STALE: i32 = 3;
const TWO_NODES: [&str; 2] = ["--virtual-nodes", "2"];

fn under_chaos(job: Job, seed: u64) -> Job {
    job.flags(["--chaos", &seed.to_string()])
}

fn luck(case: &str, form: &str) -> Job {
    program("chaos/luck.c").job(3).args([case, form])
}

fn promise(case: &str, pes: usize) -> Job {
    program("chaos/promises.c").job(pes).arg(case)
}

#[test]
fn programs_that_work_by_luck_fail() {
    for case in CASES {
        // Other processors reorder stores themselves.
        if cfg!(target_arch = "x86_64") {
            luck(case, "faulty").run().assert_success();
        }
        // A busy machine may keep the receiver from running while its data is stale.
        let fails = |seed| under_chaos(luck(case, "faulty"), seed).run().status.code();
        assert!((1..=20).any(|seed| fails(seed) == Some(STALE)), "{case}");
    }
}

#[test]
fn their_mended_twins_pass() {
    for (seed, case) in (0..).zip(CASES) {
        let outcome = under_chaos(luck(case, "mended"), seed).run();
        outcome.assert_success().assert_quiet();
    }
}

#[test]
fn across_nodes_too() {
    requires!("libfabric");
    let job = |form, seed| {
        let job = luck("missing_fence", form).flags(["--virtual-nodes", "3"]);
        under_chaos(job, seed).run()
    };
    assert!((1..=20).any(|seed| job("faulty", seed).status.code() == Some(STALE)));
    job("mended", 1).assert_success().assert_quiet();
    for case in ["progress", "sender_exits"] {
        let outcome = under_chaos(promise(case, 2).flags(TWO_NODES), 1).run();
        outcome.assert_success().assert_stdout_contains("1 passed");
    }
}

#[test]
fn the_promises_of_the_standard_hold() {
    for case in [
        "progress",
        "sender_exits",
        "thread_ends",
        "forks",
        "fence_orders_stores",
        "bounded",
    ] {
        let outcome = under_chaos(promise(case, 2), 1).run();
        outcome.assert_success().assert_quiet();
        let lines = ["PE 0 passed", "PE 1 passed"];
        outcome.assert(outcome.sorted_lines() == lines, "every PE to pass");
    }
}

#[test]
fn the_seed_decides_what_is_held_back() {
    // A PE that is preempted may find a held put delivered, but hardly the same one three times.
    let prompt = |seed| {
        let run = || under_chaos(promise("choices", 1), seed).run();
        let runs = [(); 3].map(|()| run().assert_success().stdout.clone().into_bytes());
        Vec::from_iter((0..64).filter(|&put| runs.iter().all(|run| run[put] == b'1')))
    };
    let first = prompt(u64::MAX);
    assert!((8..48).contains(&first.len()), "{first:?}");
    assert_eq!(first, prompt(u64::MAX));
    assert_ne!(first, prompt(0));
}

#[test]
fn mistakes_and_deadlocks_are_still_reported() {
    let mistake = under_chaos(promise("mistake", 1), 1).run();
    mistake
        .assert_status(1)
        .assert_stderr_contains("shmem_long_p at ");
    let deadlock = under_chaos(promise("deadlock", 2), 1).run();
    deadlock.assert_status(1).assert_stderr_contains("deadlock");
    let by_hand = program("chaos/promises.c").alone().arg("progress");
    let refusal = by_hand.env("FARSIDE_TOOL", "chaos:-1").run();
    refusal.assert_status(1).assert_stderr_contains("the seed");
}

#[test]
fn a_resilient_run_gives_the_same_digest_despite_crashes() {
    let job = program("recovery/workload.c").job(3).args(["60", "0"]);
    let calm = job.run();
    let outcome = under_chaos(job, 1).env("FATAL_STEP", "22").run();
    outcome.assert_stderr_contains("PE 1 was killed");
    outcome.assert_stdout(&calm.assert_success().stdout);
}

#[test]
fn the_examples_pass() {
    for (name, size) in [
        ("blocks", "4"),
        ("checksums", "200"),
        ("ghosts", "50"),
        ("heat", "64"),
        ("heat_resilient", "64"),
        ("kmers", "20000"),
        ("shrinking", "50"),
        ("workers", "20"),
    ] {
        let example = Build::new(root().join(format!("examples/{name}.c"))).compile();
        let outcome = under_chaos(example.job(4).arg(size), 1).run();
        outcome.assert_success().assert_quiet();
    }
}
