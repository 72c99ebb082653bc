//! When and how a job ends: a state machine with no system calls and no clock of its own.

use crate::report::Report;
use farside_sys::board::{Cause, Ending, Phase};
use std::mem;
use std::time::{Duration, Instant};

/// After a PE fails, the time for the others to end by themselves, perhaps with a usage text.
pub const COURTESY: Duration = Duration::from_secs(1);
/// The time for a PE that has claimed the ending to find its source line and ring.
const EXPLANATION: Duration = Duration::from_secs(10);
/// From the bell to `SIGTERM` for the PEs that can't hear it.
const PAUSE: Duration = Duration::from_millis(100);
/// From the bell, or the latest exit after it, to `SIGKILL`.
const GRACE: Duration = Duration::from_secs(2);
/// Likewise after `shmem_global_exit`, whose exit handlers may be saving results.
const ORDERLY_GRACE: Duration = Duration::from_secs(30);
/// A second request to end the job within this time is an order.
const INSISTENCE: Duration = Duration::from_secs(2);

/// Stands in an ending that no PE caused.
pub const NO_PE: u32 = u32::MAX;

/// What the policy needs from the node's board, which the PEs change at any moment.
pub trait Board {
    fn pe(&self, seat: usize) -> u32;
    fn phase(&self, seat: usize) -> Phase;
    fn ending(&self) -> Option<Ending>;
    fn is_explained(&self) -> bool;
    /// Posts an ending unless there is one, and says whether it did.
    fn claim(&self, ending: Ending) -> bool;
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Exit {
    Status(u8),
    Signal(i32),
}

impl Exit {
    pub fn describe(self, pe: u32) -> String {
        match self {
            Self::Status(status) => format!("PE {pe} exited with status {status}"),
            Self::Signal(signal) => {
                format!("PE {pe} was killed by {}", crate::signals::describe(signal))
            }
        }
    }

    pub fn status(self) -> u8 {
        match self {
            Self::Status(status) => status,
            Self::Signal(signal) => 128 + signal as u8,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// A PE's process ended. Its peers must not learn of it before the policy has.
    Exited { seat: usize, exit: Exit },
    /// A PE's process ended, or never began, and the job may go on without it.
    Crashed { seat: usize },
    /// A crashed PE runs again.
    Replaced { seat: usize },
    /// The job can't be repaired, and the user has been told why.
    GivenUp { status: u8 },
    /// The bell has rung.
    Bell,
    /// The PEs were sent a signal that asks them to end.
    Interrupted(i32),
    /// The [deadline](Policy::deadline) has passed.
    Deadline { reader_is_slow: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Say(Report),
    Ring,
    Terminate { seat: usize },
    Kill { seat: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Running,
    /// A PE has failed, and the others may still end by themselves.
    Failing {
        until: Instant,
    },
    /// A PE has claimed the ending, and is expected to ring.
    Explaining {
        until: Instant,
    },
    /// The bell has rung.
    Ending {
        terminate: Option<Instant>,
        kill: Instant,
    },
}

pub struct Policy {
    alive: Vec<bool>,
    stage: Stage,
    /// The status of the first PE to fail, if that came before any ending.
    first_failure: Option<u8>,
    /// The first PE to fail before it finalized, and its status, until that has been reported.
    culprit: Option<(u32, u8)>,
    last_interrupt: Option<(i32, Instant)>,
    attended: bool,
    /// The bell, or the latest exit after it.
    last_progress: Option<Instant>,
    actions: Vec<Action>,
}

impl Policy {
    /// An `attended` job is one PE with a user at its terminal. It may well be a debugger that
    /// outlives the program, so it is never hurried.
    pub fn new(seats: usize, attended: bool) -> Self {
        Self {
            alive: vec![true; seats],
            stage: Stage::Running,
            first_failure: None,
            culprit: None,
            last_interrupt: None,
            attended,
            last_progress: None,
            actions: Vec::new(),
        }
    }

    pub fn handle(&mut self, event: Event, board: &impl Board, now: Instant) -> Vec<Action> {
        match event {
            Event::Exited { seat, exit } => self.exited(seat, exit, board, now),
            Event::Crashed { seat } => self.alive[seat] = false,
            Event::Replaced { seat } => self.alive[seat] = true,
            Event::GivenUp { status } => {
                let (cause, pe) = (Cause::Supervisor, NO_PE);
                match board.claim(Ending { cause, pe, status }) {
                    true => self.ring(now),
                    false => self.await_bell(now),
                }
            }
            Event::Bell => self.start_ending(now),
            Event::Interrupted(signal) => self.interrupted(signal, board, now),
            Event::Deadline { reader_is_slow } => self.expired(reader_is_slow, board, now),
        }
        mem::take(&mut self.actions)
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.stage {
            _ if self.attended => None,
            Stage::Running => None,
            Stage::Failing { until } | Stage::Explaining { until } => Some(until),
            Stage::Ending { terminate, kill } => terminate.or(Some(kill)),
        }
    }

    pub fn is_over(&self) -> bool {
        !self.alive.contains(&true)
    }

    /// Whether the job's end is only a matter of time.
    pub fn is_failing(&self) -> bool {
        self.stage != Stage::Running
    }

    pub fn has_rung(&self) -> bool {
        matches!(self.stage, Stage::Ending { .. })
    }

    pub fn was_interrupted(&self) -> bool {
        self.last_interrupt.is_some()
    }

    /// The job's exit status.
    pub fn status(&self, board: &impl Board) -> u8 {
        let asked = board.ending().map(|ending| ending.status);
        self.first_failure.or(asked).unwrap_or(0)
    }

    fn exited(&mut self, seat: usize, exit: Exit, board: &impl Board, now: Instant) {
        self.alive[seat] = false;
        if let Stage::Ending { kill, .. } = &mut self.stage {
            *kill = now + GRACE;
            self.last_progress = Some(now);
        }
        let (pe, status) = (board.pe(seat), exit.status());
        let cause = Cause::Crash;
        if let Exit::Signal(signal) = exit
            && board.claim(Ending { cause, pe, status })
        {
            self.first_failure.get_or_insert(status);
            self.say(Report::Killed { pe, signal });
            self.ring(now);
        } else if let Some(ending) = board.ending() {
            if let (Exit::Signal(signal), Cause::GlobalExit, Phase::Running, None) =
                (exit, ending.cause, board.phase(seat), self.first_failure)
            {
                // Its files may be incomplete, so the job has not succeeded.
                self.first_failure = Some(if ending.status == 0 {
                    status
                } else {
                    ending.status
                });
                self.say(Report::KilledExiting { pe, signal });
            }
            self.exited_after(ending, pe, board, now);
        } else if status != 0 {
            self.first_failure.get_or_insert(status);
            if board.phase(seat) != Phase::Finalized && self.stage == Stage::Running {
                self.culprit = Some((pe, status));
                let until = now + COURTESY;
                self.stage = Stage::Failing { until };
            }
        }
        if self.is_over() && board.ending().is_none_or(|e| e.cause != Cause::Mistake) {
            self.name_culprit();
        }
    }

    fn exited_after(&mut self, ending: Ending, pe: u32, board: &impl Board, now: Instant) {
        if ending.pe != pe {
            // Ringing now would cut the explanation short.
            return self.await_bell(now);
        }
        if ending.cause == Cause::Crash && !board.is_explained() {
            let signal = i32::from(ending.status) - 128;
            self.say(Report::Killed { pe, signal });
        }
        self.ring(now);
    }

    fn interrupted(&mut self, signal: i32, board: &impl Board, now: Instant) {
        let previous = self.last_interrupt.replace((signal, now));
        // One closing terminal can send two hang-ups, so those don't count.
        let insists = previous.is_some_and(|(last, at)| last == signal && now < at + INSISTENCE)
            && signal != libc::SIGHUP;
        if insists && !self.attended {
            let (cause, status) = (Cause::Supervisor, Exit::Signal(signal).status());
            if board.claim(Ending {
                cause,
                pe: 0,
                status,
            }) {
                self.say(Report::SignalRepeated(signal));
            }
            self.ring(now);
        }
    }

    fn expired(&mut self, reader_is_slow: bool, board: &impl Board, now: Instant) {
        let alive = (0..self.alive.len()).filter(|&seat| self.alive[seat]);
        let is_outside = |seat: &usize| board.phase(*seat) == Phase::Outside;
        match self.stage {
            Stage::Running => {}
            Stage::Failing { .. } => {
                let cause = Cause::Supervisor;
                let claim = |(pe, status)| board.claim(Ending { cause, pe, status });
                if self.culprit.is_some_and(claim) {
                    self.name_culprit();
                    self.ring(now);
                } else {
                    self.await_bell(now);
                }
            }
            Stage::Explaining { .. } => self.ring(now),
            Stage::Ending {
                terminate: Some(_),
                kill,
            } => {
                let deaf = alive.filter(is_outside);
                self.actions
                    .extend(deaf.map(|seat| Action::Terminate { seat }));
                self.stage = Stage::Ending {
                    terminate: None,
                    kill,
                };
            }
            Stage::Ending { terminate, .. } => {
                // A PE that flushes its output to a slow reader is not stuck.
                let is_saving = board
                    .ending()
                    .is_some_and(|ending| ending.cause == Cause::GlobalExit)
                    && self
                        .last_progress
                        .is_some_and(|then| now < then + ORDERLY_GRACE);
                let patient = (reader_is_slow || is_saving) && !self.was_interrupted();
                let stuck = alive.filter(|seat| !patient || is_outside(seat));
                self.actions.extend(stuck.map(|seat| Action::Kill { seat }));
                let kill = now + GRACE;
                self.stage = Stage::Ending { terminate, kill };
            }
        }
    }

    fn await_bell(&mut self, now: Instant) {
        if matches!(self.stage, Stage::Running | Stage::Failing { .. }) {
            let until = now + EXPLANATION;
            self.stage = Stage::Explaining { until };
        }
    }

    fn ring(&mut self, now: Instant) {
        if !self.has_rung() {
            self.actions.push(Action::Ring);
        }
        self.start_ending(now);
    }

    fn start_ending(&mut self, now: Instant) {
        if !self.has_rung() {
            self.last_progress = Some(now);
            self.stage = Stage::Ending {
                terminate: Some(now + PAUSE),
                kill: now + GRACE,
            };
        }
    }

    fn name_culprit(&mut self) {
        if let Some((pe, status)) = self.culprit.take() {
            self.say(Report::Exited { pe, status });
        }
    }

    fn say(&mut self, report: Report) {
        self.actions.push(Action::Say(report));
    }
}

#[cfg(test)]
mod tests;
