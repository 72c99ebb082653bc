//! A model of one PE's side of a repair.

use super::{Blunder, Job, Packet, Program, View};
use crate::ledger::{self, combine};
use crate::protocol::{Address, Outbox, require};
use farside_proto::agreement::{Agreement, Decision, Message, Step};
use farside_proto::repair::{Event, HeapRecords, Leaving, Repair, Request};
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Phase {
    /// A replacement that the launcher has asked for.
    Unborn,
    Working,
    /// Past a commit, and not yet in the agreement that follows it.
    CatchingUp,
    Agreeing,
    Arrived(Repair),
    Ready,
    Finalizing,
    Ended,
}

#[derive(Clone, PartialEq, Hash)]
pub struct Process {
    pub pe: u32,
    pub incarnation: u32,
    pub host: u32,
    pub phase: Phase,
    /// The era of its endpoint.
    pub era: u32,
    /// The first era of which it is a member.
    pub first_era: u32,
    /// It has ended of its own accord.
    pub has_left: bool,
    membership: Option<Membership>,
    /// What reached the new endpoint before the commit was read.
    early: Vec<(u32, Message)>,
}

#[derive(Clone, PartialEq, Hash)]
struct Membership {
    view: Arc<View>,
    agreement: Agreement,
    decisions: u32,
    dead: BTreeSet<u32>,
}

pub struct Decided {
    pub view: Arc<View>,
    /// Counted within the era.
    pub number: u32,
    pub decision: Decision,
}

impl Decided {
    /// Whether it finds no deaths, and is the last before the program goes on.
    pub fn confirms_era(&self) -> bool {
        self.decision.dead.is_empty() && (self.view.era == 0 || self.number == 1)
    }
}

pub fn card(pe: u32, incarnation: u32, era: u32) -> Vec<u8> {
    postcard::to_stdvec(&(pe, incarnation, era)).expect("a card can be encoded")
}

/// What this PE brings to the repair that begins `era`. A different PE is ahead each time.
pub fn heap_records(pe: u32, era: u32) -> HeapRecords {
    HeapRecords {
        operations: u64::from((pe + era) % 3),
        encoded: era.to_le_bytes().into(),
    }
}

impl Process {
    pub fn founder(pe: u32, host: u32, view: &Arc<View>) -> Self {
        let mut process = Self::replacement(pe, 1, host, 0);
        process.join(view.clone());
        process.phase = Phase::Working;
        process
    }

    pub fn replacement(pe: u32, incarnation: u32, host: u32, era: u32) -> Self {
        Self {
            pe,
            incarnation,
            host,
            phase: Phase::Unborn,
            era,
            first_era: era,
            has_left: false,
            membership: None,
            early: Vec::new(),
        }
    }

    pub fn address(&self) -> Address {
        let Self {
            pe, incarnation, ..
        } = *self;
        Address::Pe { pe, incarnation }
    }

    pub fn end(&mut self) {
        (self.phase, self.membership, self.early) = (Phase::Ended, None, Vec::new());
    }

    pub fn tell_launcher(&self, event: Event, outbox: &mut Outbox<Packet>) {
        let supervisor = Address::Supervisor { host: self.host };
        outbox.send(supervisor, Address::Launcher, Packet::Event(event));
    }

    /// Gives the decision that this packet led to, if any.
    pub fn receive(
        &mut self,
        from: Address,
        packet: Packet,
        job: &Job,
        outbox: &mut Outbox<Packet>,
    ) -> Result<Option<Decided>, String> {
        let (pe, phase) = (self.pe, self.phase);
        let mut decided = None;
        match packet {
            Packet::Start => self.get_ready(self.era, outbox),
            Packet::Quiesced { era } => match phase {
                Phase::Arrived(Repair::Finalize) => self.leave(Leaving::Finalized, outbox),
                Phase::Arrived(_) if era == self.era + 1 => self.get_ready(era, outbox),
                _ => return Err(format!("PE {pe} is {phase:?} when era {era} is quiesced")),
            },
            Packet::Commit(view) => {
                require!(
                    (phase, self.era) == (Phase::Ready, view.era),
                    "PE {pe} is {phase:?} at the commit of era {}",
                    view.era
                );
                self.join(view);
                outbox.send(self.address(), self.address(), Packet::Propose);
                for (from, message) in std::mem::take(&mut self.early) {
                    self.vote(outbox, |m| m.agreement.on_message(from, message, &combine));
                }
            }
            Packet::Died(pes) => {
                decided = self.vote(outbox, |membership| {
                    membership.dead.extend(pes.iter());
                    membership.agreement.on_deaths(&pes, &combine)
                });
            }
            Packet::Propose => {
                self.phase = Phase::Agreeing;
                decided = self.vote(outbox, |membership| {
                    let value = ledger::contribution(membership.decisions, pe, &membership.dead);
                    membership.agreement.propose(value, &combine)
                });
            }
            Packet::Message { era, message } if era == self.era => {
                let Address::Pe { pe: from, .. } = from else {
                    unreachable!("only PEs send messages");
                };
                if self.membership.is_none() {
                    self.early.push((from, message));
                } else {
                    decided =
                        self.vote(outbox, |m| m.agreement.on_message(from, message, &combine));
                }
            }
            Packet::Released if phase == Phase::Finalizing => {
                self.leave(Leaving::Finalized, outbox)
            }
            Packet::Exit if (phase, self.era) == (Phase::Working, 0) => {
                self.leave(Leaving::Exited, outbox)
            }
            Packet::Message { .. } | Packet::Released | Packet::Exit | Packet::Event(_) => {}
        }
        self.go_on(decided.as_ref(), job, outbox);
        Ok(decided)
    }

    /// What the program does next.
    fn go_on(&mut self, decided: Option<&Decided>, job: &Job, outbox: &mut Outbox<Packet>) {
        let repair = match (self.pe, job.blunder) {
            (0, Some(Blunder::Finalizes)) => Repair::Finalize,
            _ => job.repair,
        };
        match (decided, job.program) {
            (Some(decided), _) if !decided.decision.dead.is_empty() => self.arrive(repair, outbox),
            (Some(decided), _) if !decided.confirms_era() => {
                outbox.send(self.address(), self.address(), Packet::Propose)
            }
            (Some(_), Program::Serves) => self.phase = Phase::Working,
            (Some(_), Program::Finishes) => self.phase = Phase::Finalizing,
            (None, _) => {}
        }
        if self.membership.as_ref().is_some_and(|m| !m.dead.is_empty()) {
            match (self.phase, job.program) {
                (Phase::Working, Program::Serves) => self.arrive(repair, outbox),
                (Phase::Finalizing, _) => self.arrive(Repair::Finalize, outbox),
                _ => {}
            }
        }
    }

    /// Feeds the era's agreement, which goes on answering until the endpoint is closed.
    fn vote(
        &mut self,
        outbox: &mut Outbox<Packet>,
        event: impl FnOnce(&mut Membership) -> Step,
    ) -> Option<Decided> {
        let (me, era) = (self.address(), self.era);
        let membership = self.membership.as_mut()?;
        let step = event(membership);
        for (pe, message) in step.sends {
            let to = membership.view.cards[pe as usize].expect("members have cards");
            outbox.send(me, to, Packet::Message { era, message });
        }
        let decided = Decided {
            view: membership.view.clone(),
            number: membership.decisions,
            decision: step.decision?,
        };
        membership.decisions += 1;
        Some(decided)
    }

    fn join(&mut self, view: Arc<View>) {
        self.phase = Phase::CatchingUp;
        self.membership = Some(Membership {
            agreement: Agreement::new(view.tree.clone(), self.pe),
            view,
            decisions: 0,
            dead: BTreeSet::new(),
        });
    }

    fn arrive(&mut self, repair: Repair, outbox: &mut Outbox<Packet>) {
        self.phase = Phase::Arrived(repair);
        let era = self.era + 1;
        let heap = heap_records(self.pe, era);
        self.request(Request::Arrive { era, repair, heap }, outbox);
    }

    fn get_ready(&mut self, era: u32, outbox: &mut Outbox<Packet>) {
        (self.phase, self.era, self.membership) = (Phase::Ready, era, None);
        let card = card(self.pe, self.incarnation, era);
        self.request(Request::Ready { era, card }, outbox);
    }

    fn leave(&mut self, how: Leaving, outbox: &mut Outbox<Packet>) {
        self.end();
        self.has_left = true;
        self.tell_launcher(Event::Left { pe: self.pe, how }, outbox);
    }

    fn request(&self, request: Request, outbox: &mut Outbox<Packet>) {
        let event = Event::Request {
            pe: self.pe,
            incarnation: self.incarnation,
            request,
        };
        self.tell_launcher(event, outbox);
    }
}
