//! What a supervisor tells the head, through its agent.

use super::frames;
use super::messages::{Departure, Outcome, Reason, Up};
use crate::error::Error;
use crate::policy::Exit;
use crate::report::Report;
use farside_sys::board::{Cause, Phase};
use farside_sys::job::Node;
use std::io::{PipeWriter, Write};
use std::sync::atomic::Ordering::Relaxed;

pub struct Uplink {
    pipe: PipeWriter,
    /// What a supervisor on its own would have printed.
    report: Option<Report>,
    has_told_ending: bool,
    /// The seats that the supervisor has signalled, to end them.
    hurried: Vec<usize>,
}

impl Uplink {
    pub(super) fn new(pipe: PipeWriter) -> Self {
        Self {
            pipe,
            report: None,
            has_told_ending: false,
            hurried: Vec::new(),
        }
    }

    pub fn failed(&mut self, error: Error) {
        self.send(&Up::Failed(error));
    }

    pub fn hurries(&mut self, seat: usize) {
        self.hurried.push(seat);
    }

    /// Call this before the exit has any effect on the board.
    pub fn exited(&mut self, node: &Node, seat: usize, exit: Exit) {
        // A death may be what caused the network's error, even though that was noticed first.
        let is_death = matches!(exit, Exit::Signal(_)) && !self.hurried.contains(&seat);
        let ending = node.header().ending();
        self.send(&Up::Exited(Departure {
            pe: node.seats()[seat].pe.load(Relaxed),
            exit,
            is_unprompted: ending.is_none_or(|ending| ending.cause == Cause::Network && is_death),
            cards_posted: node.cards_posted(seat as u32),
            has_finalized: node.seats()[seat].phase() == Phase::Finalized,
        }));
    }

    pub fn say(&mut self, report: Report) {
        self.report.get_or_insert(report);
    }

    /// Call this once the bell has rung, as often as you like.
    pub fn ended(&mut self, node: &Node) {
        if let Some(ending) = node.header().ending().filter(|_| !self.has_told_ending) {
            self.has_told_ending = true;
            let explanation = node.explanation().map(Reason::Explanation);
            let reason = explanation.or(self.report.map(Reason::Report));
            self.send(&Up::Ended(Outcome { ending, reason }));
        }
    }

    fn send(&mut self, message: &Up) {
        // This fails only if the agent has died, which the supervisor is about to learn.
        let _ = self.pipe.write_all(&frames::encode(message));
    }
}
