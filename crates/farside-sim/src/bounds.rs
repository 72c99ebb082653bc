//! The sizes at which the protocols are checked exhaustively.

use crate::checker::{self, Limits};
use crate::repairing::{BLUNDERED, DISMISSED, GOES_ROUND_AGAIN, HAUNTED, REPLACED_TWICE, RESUMED};
use crate::repairing::{Blunder, Job, Program, Repairing};
use crate::voting::{COUNTS_THE_DEAD, DECIDERS_DIED, Voting};
use farside_proto::repair::Repair;
use std::fmt;

#[derive(Clone, Copy, Debug)]
pub struct Bound {
    subject: Subject,
    limits: Limits,
}

#[derive(Clone, Copy, Debug)]
enum Subject {
    Agreement { pes: u32, fan_out: u32, count: u32 },
    Repair(Job),
}

fn agreement(pes: u32, fan_out: u32, count: u32) -> Subject {
    Subject::Agreement {
        pes,
        fan_out,
        count,
    }
}

fn repair(nodes: u32, pes_per_node: u32, program: Program, repair: Repair) -> Subject {
    Subject::Repair(Job {
        nodes,
        pes_per_node,
        program,
        repair,
        has_checkpoint: repair != Repair::Blank,
        blunder: None,
    })
}

fn blundering(blunder: Blunder) -> Subject {
    Subject::Repair(Job {
        nodes: 3,
        pes_per_node: 1,
        program: Program::Serves,
        repair: Repair::Replace,
        has_checkpoint: true,
        blunder: Some(blunder),
    })
}

impl Subject {
    fn under(self, crashes: u8, losses: u8, witness: &'static str) -> Bound {
        let limits = Limits {
            crashes,
            losses,
            reorders: matches!(self, Self::Agreement { .. }),
            witness,
        };
        Bound {
            subject: self,
            limits,
        }
    }
}

/// These take seconds, and are among the tests.
pub fn small() -> Vec<Bound> {
    use Program::{Finishes, Serves};
    vec![
        agreement(3, 1, 3).under(2, 0, DECIDERS_DIED),
        agreement(3, 2, 2).under(0, 2, DECIDERS_DIED),
        agreement(4, 1, 1).under(2, 0, COUNTS_THE_DEAD),
        agreement(4, 2, 1).under(3, 0, COUNTS_THE_DEAD),
        agreement(4, 2, 2).under(1, 0, DECIDERS_DIED),
        agreement(4, 2, 1).under(0, 1, COUNTS_THE_DEAD),
        repair(2, 1, Serves, Repair::Replace).under(3, 0, REPLACED_TWICE),
        repair(2, 1, Serves, Repair::Resume).under(0, 2, HAUNTED),
        repair(3, 1, Serves, Repair::Shrink).under(3, 0, RESUMED),
        repair(2, 2, Serves, Repair::Blank).under(1, 1, GOES_ROUND_AGAIN),
        repair(3, 1, Serves, Repair::Replace).under(2, 0, GOES_ROUND_AGAIN),
        repair(3, 1, Finishes, Repair::Shrink).under(2, 0, DISMISSED),
        repair(2, 1, Finishes, Repair::Replace).under(1, 1, DISMISSED),
        blundering(Blunder::Exits).under(2, 0, BLUNDERED),
        blundering(Blunder::Finalizes).under(2, 0, BLUNDERED),
    ]
}

/// These take minutes.
pub fn large() -> Vec<Bound> {
    use Program::{Finishes, Serves};
    vec![
        agreement(4, 2, 1).under(0, 2, COUNTS_THE_DEAD),
        agreement(4, 1, 2).under(3, 0, DECIDERS_DIED),
        agreement(4, 2, 2).under(2, 0, DECIDERS_DIED),
        agreement(5, 2, 1).under(2, 0, COUNTS_THE_DEAD),
        repair(2, 1, Serves, Repair::Resume).under(1, 2, HAUNTED),
        repair(4, 1, Serves, Repair::Shrink).under(3, 0, GOES_ROUND_AGAIN),
        repair(2, 1, Finishes, Repair::Replace).under(2, 1, DISMISSED),
        repair(3, 1, Serves, Repair::Replace).under(1, 1, HAUNTED),
        blundering(Blunder::Exits).under(3, 0, BLUNDERED),
        blundering(Blunder::Finalizes).under(3, 0, BLUNDERED),
    ]
}

impl Bound {
    /// See [`checker::check`].
    pub fn check(&self) -> Result<usize, String> {
        match self.subject {
            Subject::Agreement {
                pes,
                fan_out,
                count,
            } => checker::check(Voting::new(pes, Some(fan_out), count), self.limits),
            Subject::Repair(job) => checker::check(Repairing::new(job), self.limits),
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.subject {
            Subject::Agreement {
                pes,
                fan_out,
                count,
            } => write!(f, "agreements {count}, PEs {pes}, fan-out {fan_out}")?,
            Subject::Repair(job) => write!(
                f,
                "{:?} in a program that {}, nodes {}, PEs a node {}",
                job.repair,
                format!("{:?}", job.program).to_lowercase(),
                job.nodes,
                job.pes_per_node
            )?,
        }
        if let Subject::Repair(Job {
            blunder: Some(blunder),
            ..
        }) = self.subject
        {
            write!(f, ", blunder {blunder:?}")?;
        }
        let Limits {
            crashes, losses, ..
        } = self.limits;
        write!(f, ", crashes {crashes}, lost hosts {losses}")
    }
}
