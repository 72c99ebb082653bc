//! Tagged messages, and `oshrun --recover local`.
//!
//! `FARSIDE_CAMPAIGN_KILLS` sets how many random kills each example must survive in each layout,
//! and `FARSIDE_CAMPAIGN_SEED` the schedule.

use farside_tests::{Build, Job, program, requires, root};

const LOCAL: &str = "--recover=local";
const NODES: &str = "--virtual-nodes=3";

fn scene(name: &str, pes: usize, flags: &[&str]) -> Job {
    program("tags/scenes.c").job(pes).flags(flags).arg(name)
}

fn check_healthy(layout: &[&str]) {
    for flags in [layout.to_vec(), [layout, &[LOCAL]].concat()] {
        for name in ["messages", "bystanders", "long"] {
            scene(name, 5, &flags).run().assert_success().assert_quiet();
        }
    }
    scene("unused", 3, layout).run().assert_success();
    let outcome = scene("resilient", 4, layout).run();
    outcome
        .assert_success()
        .assert_stderr_contains("replaced PE 1");
}

fn check_replay(flags: &[&str]) {
    let outcome = scene("replay", 7, flags).run();
    outcome
        .assert_success()
        .assert_stderr_count("was killed", 4);
    outcome.assert_stdout("PE 3 made 60 steps\n");
    scene("long-crash", 3, flags).run().assert_success();
    scene("memory", 3, flags).run().assert_success();
}

#[test]
fn messages_and_publications_arrive_on_a_node() {
    check_healthy(&[]);
    for flags in [&[][..], &[LOCAL]] {
        scene("messages", 1, flags).run().assert_success();
    }
}

#[test]
fn messages_and_publications_arrive_across_nodes() {
    requires!("libfabric");
    check_healthy(&[NODES]);
}

#[test]
fn only_the_dead_go_back_on_a_node() {
    check_replay(&[LOCAL]);
    scene("hasty", 2, &[LOCAL]).run().assert_success();
}

#[test]
fn a_retired_value_outlasts_early_checkpoints() {
    scene("relay", 3, &[LOCAL]).run().assert_success();
    scene("twice-fetched", 2, &[LOCAL]).run().assert_success();
}

#[test]
fn a_block_is_stored_once_however_long_ago_it_was_sent() {
    scene("rotation", 2, &[LOCAL]).run().assert_success();
}

#[test]
fn only_the_dead_go_back_across_nodes() {
    requires!("libfabric");
    check_replay(&[LOCAL, NODES]);
}

#[test]
fn mistakes_name_their_tag() {
    for (name, words) in [
        ("size", "odd(1, -2, 3) has 16 bytes, but the buffer has 8"),
        (
            "value-size",
            "odd(1, -2, 3) has 16 bytes, but the buffer has 8",
        ),
        (
            "two-values",
            "odd(1, -2, 3) is published with two different values",
        ),
        ("twice", "has sent the tag odd(1, -2, 3) twice"),
        ("unsent", "PE 1 to send the tag odd(1, -2, 3)"),
        ("unpublished", "any PE to publish the tag odd(1, -2, 3)"),
        (
            "unsubscribed",
            "has not subscribed to the tag odd(1, -2, 3)",
        ),
        ("outside", "does not lie within the tag odd(1, -2, 3)"),
    ] {
        let outcome = scene(name, 2, &[]).run();
        outcome.assert_status(1).assert_stderr_contains(words);
    }
}

#[test]
fn local_recovery_says_what_it_cannot_do() {
    for (name, words) in [
        ("put", "use shmemx_run_resilient"),
        ("get", "use shmemx_run_resilient"),
        ("atomic", "use shmemx_run_resilient"),
        ("ptr", "use shmemx_run_resilient"),
        ("active", "use shmemx_run_resilient"),
        ("resilient", "is not possible under --recover local"),
        ("lazy", "PE 1 to call shmemx_checkpoint_local"),
        ("diverge", "has not sent PE 1 the same tags"),
        ("doomed", "giving up: PE 1"),
    ] {
        let job = scene(name, 2, &[LOCAL]).env("FARSIDE_LOG_SIZE", "300K");
        job.run().assert_failure().assert_stderr_contains(words);
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// Bursts of kills, whose later ones land at once, in a restart or in a replay.
fn schedule(below: &mut impl FnMut(u64) -> u64, span: u64, has_nodes: bool) -> Vec<String> {
    let mut kills = Vec::new();
    for burst in 0..4 {
        let (mut at, first) = (below(span), below(5));
        let victims = match below(6) {
            _ if has_nodes && burst == 0 => vec![format!("node:{}", below(3))],
            0 => Vec::from_iter((0..5).map(|pe| pe.to_string())),
            1 => vec![first.to_string(); 2],
            count => Vec::from_iter((0..count / 2).map(|n| ((first + n) % 5).to_string())),
        };
        let spread = [1, 2000, 30_000][below(3) as usize];
        for victim in victims {
            kills.push(format!("--kill={victim}@{:.6}", 0.1 + at as f64 / 1e6));
            at += below(spread);
        }
    }
    kills
}

fn campaign(layout: &[&str], kills: u64) {
    let mut state = setting("FARSIDE_CAMPAIGN_SEED", 1);
    let mut below = |limit: u64| {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (state >> 33) % limit
    };
    // The pauses make each run outlast its kills. A checkpoint of `ghosts` is long enough for RDMA.
    for (name, arguments) in [
        ("ghosts", ["300", "128", "1500"]),
        ("blocks", ["9", "8", "50000"]),
    ] {
        let example = Build::new(root().join(format!("examples/{name}.c"))).compile();
        let calm = example.job(5).args(&arguments[..2]).run();
        let digest = calm.assert_success().stdout.lines().next().unwrap();
        let (mut survived, mut nodes, mut late) = (0, 0, 0);
        while survived < setting("FARSIDE_CAMPAIGN_KILLS", kills) {
            let kills = schedule(&mut below, 250_000, !layout.is_empty());
            let job = example.job(5).flag(LOCAL).flags(layout).flags(kills);
            let outcome = job.args(arguments).run();
            outcome.assert_stdout_contains(digest);
            let mut digests = outcome.stdout.lines().filter(|it| it.starts_with("digest"));
            outcome.assert(digests.all(|line| line == digest), digest);
            // If the launcher stalls, its kills may come once the work is done, or never.
            let is_late = match outcome.status.code() {
                Some(0) => !outcome.stderr.contains("was killed"),
                _ => outcome
                    .stderr
                    .contains("PEs have already finalized or exited"),
            };
            if is_late {
                late += 1;
                outcome.assert(late <= 2, "the kills to come in time");
                continue;
            }
            outcome
                .assert_success()
                .assert_stderr_contains("recovered in");
            survived += outcome.stderr.matches("was killed").count() as u64;
            nodes += outcome.stderr.matches("killing node").count();
        }
        println!("{name} {layout:?}: survived {survived} kills of PEs and {nodes} of nodes");
    }
}

#[test]
fn the_examples_survive_random_kills_on_a_node() {
    campaign(&[], 30);
}

#[test]
fn the_examples_survive_random_kills_on_three_nodes() {
    requires!("libfabric");
    campaign(&[NODES], 10);
}
