//! What the engines need from a model of a job.

use std::fmt::Debug;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Address {
    Launcher,
    Supervisor { host: u32 },
    Pe { pe: u32, incarnation: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Health {
    Running,
    /// Declared dead, but it may still run.
    Fenced,
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// The PE's current process ends. What it has sent may be lost.
    Crash { pe: u32 },
    /// The launcher gives up on a host, whose processes may run on.
    Lose { host: u32 },
}

/// A process that sends to itself leaves the moment of its next move to the engine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Envelope<P> {
    pub from: Address,
    pub to: Address,
    pub packet: P,
}

impl<P> Envelope<P> {
    /// Only these may overtake each other, and only these count as a protocol's messages.
    pub fn is_between_pes(&self) -> bool {
        let is_pe = |address| matches!(address, Address::Pe { .. });
        is_pe(self.from) && is_pe(self.to) && self.from != self.to
    }
}

pub struct Outbox<P>(Vec<Envelope<P>>);

impl<P> Outbox<P> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    pub fn send(&mut self, from: Address, to: Address, packet: P) {
        self.0.push(Envelope { from, to, packet });
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = Envelope<P>> {
        self.0.drain(..)
    }
}

/// The error names the property that does not hold.
pub type Verdict = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err(format!($($message)+)),
        }
    };
}
pub(crate) use require;

/// The processes of a job, and an observer that sees them all.
pub trait Protocol {
    type Packet: Debug;

    fn start(&mut self, outbox: &mut Outbox<Self::Packet>) -> Verdict;

    /// The addressee is not [`Health::Gone`].
    fn deliver(
        &mut self,
        envelope: Envelope<Self::Packet>,
        outbox: &mut Outbox<Self::Packet>,
    ) -> Verdict;

    /// The faults that can happen now.
    fn faults(&self) -> Vec<Fault>;

    fn strike(&mut self, fault: Fault, outbox: &mut Outbox<Self::Packet>) -> Verdict;

    fn health(&self, address: Address) -> Health;

    /// `None` for what no partition cuts off.
    fn host(&self, address: Address) -> Option<u32>;

    /// Asked when nothing is in flight between running processes, so an error is a hang.
    fn check_finished(&self) -> Verdict;

    /// The rare situations that a run has met, which shows that a search reaches them.
    fn has_met(&self, situation: &str) -> bool;
}
