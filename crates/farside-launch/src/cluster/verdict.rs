//! Chooses the one ending of a job from what its nodes report: a state machine with no system calls
//! and no clock of its own.

use super::messages::{Departure, Outcome, Reason};
use crate::policy::{COURTESY, Exit};
use crate::report::Report;
use farside_sys::board::{Cause, Ending};
use std::time::{Duration, Instant};

/// A network error stands once every node has spoken this long after it, and named no better cause.
const DOUBT: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub enum Event {
    Exited(Departure),
    /// Some PE has posted its card for this round, and now waits for the others'.
    Joined(u64),
    Ended(Outcome),
    /// Time has passed. Every node that still runs has been heard from since `roll_call`.
    Tick {
        roll_call: Instant,
    },
    /// Every node is done.
    Over,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Say {
        reason: Reason,
        pe: u32,
    },
    /// Have every node claim this ending, and ring.
    End(Ending),
}

#[derive(Default)]
pub struct Verdict {
    ending: Option<Ending>,
    /// The status of the first PE to fail, if that came before any ending.
    first_failure: Option<u8>,
    /// The first PE to fail before it finalized, and until when the others may end by themselves.
    culprit: Option<(Outcome, Instant)>,
    /// The first network error, and when it arrived.
    doubted: Option<(Outcome, Instant)>,
    /// The fewest cards that a PE posted before it exited with status 0, and that PE.
    absentee: Option<(u64, u32)>,
    /// The latest round of cards.
    round: u64,
    actions: Vec<Action>,
}

impl Verdict {
    pub fn handle(&mut self, event: Event, now: Instant) -> Vec<Action> {
        match event {
            Event::Exited(departure) => self.exited(departure, now),
            Event::Joined(round) => self.round = self.round.max(round),
            Event::Ended(outcome) if outcome.ending.cause == Cause::Network => {
                self.doubted.get_or_insert((outcome, now));
            }
            Event::Ended(outcome) => self.decide(outcome),
            Event::Tick { roll_call } => self.tick(roll_call, now),
            Event::Over => self.conclude(),
        }
        if let Some((_, pe)) = self.absentee.filter(|&(posted, _)| posted < self.round) {
            self.decide(reported(
                Cause::Supervisor,
                pe,
                1,
                Report::NeverJoined { pe },
            ));
        }
        std::mem::take(&mut self.actions)
    }

    /// When a [tick](Event::Tick) is due, apart from those that follow news from the nodes.
    pub fn deadline(&self) -> Option<Instant> {
        let (_, until) = self.culprit.as_ref().filter(|_| self.ending.is_none())?;
        Some(*until)
    }

    /// The latest round of cards.
    pub fn round(&self) -> u64 {
        self.round
    }

    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    pub fn status(&self) -> u8 {
        let asked = self.ending.map(|ending| ending.status);
        self.first_failure.or(asked).unwrap_or(0)
    }

    fn exited(&mut self, departure: Departure, now: Instant) {
        let Departure { pe, exit, .. } = departure;
        let status = exit.status();
        match (exit, self.ending) {
            (Exit::Signal(signal), Some(ending))
                if ending.cause == Cause::GlobalExit
                    && self.first_failure.is_none()
                    && departure.cards_posted > 0
                    && !departure.has_finalized =>
            {
                self.first_failure = Some(if ending.status == 0 {
                    status
                } else {
                    ending.status
                });
                let reason = Reason::Report(Report::KilledExiting { pe, signal });
                self.actions.push(Action::Say { reason, pe });
            }
            _ if !departure.is_unprompted => {}
            (Exit::Signal(signal), None) => {
                self.decide(reported(
                    Cause::Crash,
                    pe,
                    status,
                    Report::Killed { pe, signal },
                ));
            }
            (Exit::Status(0), None) => {
                let this = (departure.cards_posted, pe);
                self.absentee = Some(self.absentee.map_or(this, |known| known.min(this)));
            }
            (Exit::Status(1..), None) => {
                self.first_failure.get_or_insert(status);
                if !departure.has_finalized {
                    let outcome =
                        reported(Cause::Supervisor, pe, status, Report::Exited { pe, status });
                    self.culprit.get_or_insert((outcome, now + COURTESY));
                }
            }
            // The mistake may be that this PE was leaving, and news of that can travel faster.
            (Exit::Status(1..), Some(ending)) if ending.cause == Cause::Mistake => {
                self.first_failure.get_or_insert(status);
            }
            _ => {}
        }
    }

    fn tick(&mut self, roll_call: Instant, now: Instant) {
        let due = match &self.culprit {
            _ if self.ending.is_some() => None,
            Some(_) => self.culprit.take_if(|(_, until)| *until <= now),
            None => self
                .doubted
                .take_if(|(_, since)| *since + DOUBT <= roll_call),
        };
        if let Some((outcome, _)) = due {
            self.decide(outcome);
        }
    }

    fn conclude(&mut self) {
        match (self.culprit.take(), self.ending) {
            (culprit, None) => {
                if let Some((outcome, _)) = culprit.or(self.doubted.take()) {
                    self.decide(outcome);
                }
            }
            (Some((culprit, _)), Some(ending)) if ending.cause != Cause::Mistake => {
                self.say(culprit)
            }
            _ => {}
        }
    }

    fn decide(&mut self, outcome: Outcome) {
        if self.ending.is_none() {
            self.ending = Some(outcome.ending);
            self.actions.push(Action::End(outcome.ending));
            self.say(outcome);
        }
    }

    fn say(&mut self, Outcome { ending, reason }: Outcome) {
        let pe = ending.pe;
        self.actions
            .extend(reason.map(|reason| Action::Say { reason, pe }));
    }
}

fn reported(cause: Cause, pe: u32, status: u8, report: Report) -> Outcome {
    Outcome {
        ending: Ending { cause, pe, status },
        reason: Some(Reason::Report(report)),
    }
}

#[cfg(test)]
mod tests;
