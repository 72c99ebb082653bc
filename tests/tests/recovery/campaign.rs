//! SIGKILLs at random moments. A job must give the crash-free result, or end and say why.
//!
//! `FARSIDE_CAMPAIGN_KILLS` sets how many kills each layout must survive, and
//! `FARSIDE_CAMPAIGN_SEED` the schedule.

use farside_tests::{Outcome, Program, program, requires};
use std::collections::BTreeMap;

const STEPS: u64 = 150;

/// The only excuses for a job that does not finish.
const CLEAN_ENDS: [&str; 8] = [
    "already finalized or exited",
    "times with no new checkpoint",
    "there is no checkpoint",
    "before the first checkpoint",
    "no crash handler",
    "lost node",
    "was killed by",
    "is lost",
];

struct Layout {
    pes: u64,
    nodes: u64,
    /// At each step, in microseconds. It stretches the job over its kills.
    pause: u64,
}

pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % limit
    }
}

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

impl Layout {
    fn run(&self, workload: &Program, kills: &[String]) -> Outcome {
        let nodes = (self.nodes > 1).then(|| ["--virtual-nodes".into(), self.nodes.to_string()]);
        let job = workload
            .job(self.pes as usize)
            .flags(nodes.into_iter().flatten())
            .flags(kills);
        job.args([STEPS, self.pause].map(|number| number.to_string()))
            .timeout(120)
            .run()
    }

    /// Bursts within `span` microseconds. A burst's later kills land at once, or in the repair.
    fn schedule(&self, dice: &mut Dice, span: u64) -> Vec<String> {
        let mut kills = Vec::new();
        for _ in 0..5 {
            let mut at = dice.below(span);
            let victims = match dice.below(8) {
                0 => (0..self.pes).map(|pe| pe.to_string()).collect(),
                1 if self.nodes > 1 => vec![format!("node:{}", dice.below(self.nodes))],
                kind => Vec::from_iter((0..1 + kind % 3).map(|_| dice.below(self.pes).to_string())),
            };
            let spread = [1, 500, 5000, 50_000][dice.below(4) as usize];
            for victim in victims {
                kills.extend(["--kill".into(), format!("{victim}@{:.6}", at as f64 / 1e6)]);
                at += dice.below(spread);
            }
        }
        kills
    }

    fn campaign(&self, default_kills: u64) {
        let (workload, goal) = (
            program("recovery/workload.c"),
            setting("FARSIDE_CAMPAIGN_KILLS", default_kills),
        );
        let mut dice = Dice(setting("FARSIDE_CAMPAIGN_SEED", 1));
        let calm = self.run(&workload, &[]);
        let digest = calm.assert_success().sorted_lines()[0];
        let span = (calm.elapsed.as_micros() as u64).min(STEPS * self.pause * 6);
        let (mut jobs, mut survived, mut nodes, mut ends) = (0, 0, 0, BTreeMap::new());
        while survived < goal {
            let outcome = self.run(&workload, &self.schedule(&mut dice, span));
            outcome.assert(outcome.stdout.lines().all(|line| line == digest), digest);
            jobs += 1;
            if outcome.status.success() {
                outcome.assert_stdout_contains(digest);
                survived += outcome.stderr.matches(" was killed by ").count() as u64;
                nodes += outcome.stderr.matches("lost node").count();
            } else {
                let last_words = outcome
                    .stderr
                    .lines()
                    .rfind(|line| !line.contains("--kill"));
                let last_words = last_words.unwrap_or_default();
                let excuse = CLEAN_ENDS
                    .iter()
                    .find(|excuse| last_words.contains(**excuse));
                let excuse = excuse.filter(|excuse| self.nodes > 1 || !excuse.contains("lost"));
                outcome.assert(excuse.is_some(), "a kill outside the protected region");
                let lost_nodes = outcome.stderr.matches("lost node").count();
                let has_lost_checkpoint = outcome.stderr.contains("checkpoint is lost");
                outcome.assert(
                    !has_lost_checkpoint || lost_nodes > 1,
                    "a copy to outlive one node",
                );
                *ends.entry(excuse).or_insert(0) += 1;
            }
            outcome.assert(jobs < 40 + goal, "that most jobs survive");
        }
        println!(
            "{} PEs on {} nodes: {jobs} jobs, {survived} kills survived, {nodes} of nodes; ended cleanly: {ends:?}",
            self.pes, self.nodes
        );
    }
}

#[test]
fn on_one_node() {
    Layout {
        pes: 5,
        nodes: 1,
        pause: 500,
    }
    .campaign(100);
}

#[test]
fn on_three_nodes() {
    requires!("libfabric");
    Layout {
        pes: 5,
        nodes: 3,
        pause: 2000,
    }
    .campaign(15);
}

/// With a CPU for each PE, waits for the network spin.
#[test]
fn on_two_nodes_of_one_pe() {
    requires!("libfabric");
    Layout {
        pes: 2,
        nodes: 2,
        pause: 2000,
    }
    .campaign(8);
}
