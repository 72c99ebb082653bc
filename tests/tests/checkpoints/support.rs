//! The stepping program, and the result that it must reach whatever happens to it.

use farside_tests::{Job, Outcome, command, program};
use std::path::Path;

/// `nodes` of 0 means no virtual ones.
pub fn spread(job: Job, nodes: usize) -> Job {
    match nodes {
        0 => job,
        _ => job.flags(["--virtual-nodes", &nodes.to_string()]),
    }
}

#[derive(Clone, Copy)]
pub struct Steps {
    pub pes: usize,
    pub steps: u64,
    pub words: u64,
}

impl Steps {
    pub const fn on(pes: usize) -> Self {
        Self {
            pes,
            steps: 6,
            words: 20_000,
        }
    }

    pub const fn until(self, steps: u64) -> Self {
        Self { steps, ..self }
    }

    pub fn job(self, nodes: usize) -> Job {
        let job = program("checkpoints/steps.c").job(self.pes);
        let sizes = [
            format!("steps={}", self.steps),
            format!("words={}", self.words),
        ];
        spread(job, nodes).args(sizes)
    }

    pub fn job_in(self, directory: &Path, nodes: usize) -> Job {
        self.job(nodes).flag("--checkpoint-dir").flag(directory)
    }

    /// The program's computation, done here with no library in it.
    fn result(self) -> u64 {
        let start = |pe| (0..self.words).map(move |i| (0u64, (i + pe * self.words) << 20));
        let mut state: Vec<Vec<_>> = (0..self.pes as u64).map(|pe| start(pe).collect()).collect();
        for step in 0..self.steps {
            let shown = |words: &Vec<(u64, u64)>| words[(step % self.words) as usize].0;
            let shown: Vec<u64> = state.iter().map(shown).collect();
            for (pe, words) in state.iter_mut().enumerate() {
                for (shared, own) in words {
                    *shared = (shared.wrapping_mul(6_364_136_223_846_793_005))
                        .wrapping_add(*own >> 7)
                        .wrapping_add(shown[(pe + 1) % self.pes]);
                    *own = own.wrapping_add(*shared ^ step);
                }
            }
        }
        let digest = |(weight, words): (u64, Vec<(u64, u64)>)| {
            words.into_iter().fold(0u64, |digest, (shared, own)| {
                let word = shared.wrapping_add(own.wrapping_mul(weight));
                digest.wrapping_mul(31).wrapping_add(word)
            })
        };
        (2..).zip(state).map(digest).fold(0, |a, b| a ^ b)
    }

    #[track_caller]
    pub fn assert_right(self, outcome: &Outcome) -> &Outcome {
        let line = format!("result {:016x}\n", self.result());
        outcome.assert_success().assert_stdout_contains(&line)
    }
}

#[track_caller]
pub fn assert_passed(outcome: &Outcome, pes: usize) -> &Outcome {
    let passed = outcome.stdout.matches(" passed\n").count() == pes;
    outcome
        .assert_success()
        .assert(passed, format_args!("{pes} PEs to pass"))
}

pub fn list(directory: &Path) -> Outcome {
    let farside = Job::command(command("farside"));
    farside.arg("checkpoints").arg(directory).run()
}
