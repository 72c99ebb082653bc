//! A job whose PEs, one to a host, go through a sequence of agreements.

use crate::ledger::{self, Ledger, combine};
use crate::protocol::{Address, Envelope, Fault, Health, Outbox, Protocol, Verdict, require};
use farside_proto::agreement::{Agreement, Message, Step, Tree};
use std::collections::BTreeSet;
use std::sync::Arc;

/// A decision holds the value of a PE that it declares dead.
pub const COUNTS_THE_DEAD: &str = "a dead PE's value counts";
/// All who have decided are dead, while others have yet to.
pub const DECIDERS_DIED: &str = "only the dead have decided";

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Packet {
    Propose,
    Died(u32),
    Message(Message),
}

#[derive(Clone, PartialEq, Hash)]
pub struct Voting {
    agreements: u32,
    /// `None` once crashed. The checker's states share what a move leaves unchanged.
    voters: Vec<Option<Arc<Voter>>>,
    ledger: Ledger,
}

#[derive(Clone, PartialEq, Hash)]
struct Voter {
    machine: Agreement,
    decided: u32,
    known: BTreeSet<u32>,
    is_fenced: bool,
}

fn address(pe: u32) -> Address {
    Address::Pe { pe, incarnation: 1 }
}

impl Voting {
    /// Without a `fan_out`, the tree is the one that jobs use.
    pub fn new(pes: u32, fan_out: Option<u32>, agreements: u32) -> Self {
        let tree = fan_out
            .into_iter()
            .fold((0..pes).collect(), Tree::with_fan_out);
        let voter = |pe| Voter {
            machine: Agreement::new(tree.clone(), pe),
            decided: 0,
            known: BTreeSet::new(),
            is_fenced: false,
        };
        Self {
            agreements,
            voters: (0..pes).map(|pe| Some(Arc::new(voter(pe)))).collect(),
            ledger: Ledger::default(),
        }
    }

    fn running(&self) -> impl Iterator<Item = (u32, &Voter)> {
        let voters = (0..).zip(&self.voters);
        voters.filter_map(|(pe, voter)| Some((pe, voter.as_deref().filter(|v| !v.is_fenced)?)))
    }

    fn voter(&mut self, pe: u32) -> &mut Voter {
        Arc::make_mut(
            self.voters[pe as usize]
                .as_mut()
                .expect("it has not crashed"),
        )
    }

    fn take(&mut self, pe: u32, step: Step, outbox: &mut Outbox<Packet>) -> Verdict {
        for (to, message) in step.sends {
            outbox.send(address(pe), address(to), Packet::Message(message));
        }
        let Some(decision) = step.decision else {
            return Ok(());
        };
        let (agreements, voter) = (self.agreements, self.voter(pe));
        let number = voter.decided;
        voter.decided += 1;
        voter.known.extend(&decision.dead);
        if voter.decided < agreements {
            outbox.send(address(pe), address(pe), Packet::Propose);
        }
        let voters = &self.voters;
        let has_died = |pe: u32| voters[pe as usize].as_ref().is_none_or(|v| v.is_fenced);
        (self.ledger).record(number, &decision, 0..voters.len() as u32, has_died)
    }
}

impl Protocol for Voting {
    type Packet = Packet;

    fn start(&mut self, outbox: &mut Outbox<Packet>) -> Verdict {
        for (pe, _) in self.running() {
            outbox.send(address(pe), address(pe), Packet::Propose);
        }
        Ok(())
    }

    fn deliver(&mut self, envelope: Envelope<Packet>, outbox: &mut Outbox<Packet>) -> Verdict {
        let Address::Pe { pe, .. } = envelope.to else {
            unreachable!("only PEs receive");
        };
        let voter = self.voter(pe);
        let step = match (envelope.packet, envelope.from) {
            (Packet::Propose, _) => {
                let value = ledger::contribution(voter.decided, pe, &voter.known);
                voter.machine.propose(value, &combine)
            }
            (Packet::Died(dead), _) => {
                voter.known.insert(dead);
                voter.machine.on_death(dead, &combine)
            }
            (Packet::Message(message), Address::Pe { pe: from, .. }) => {
                voter.machine.on_message(from, message, &combine)
            }
            (Packet::Message(_), _) => unreachable!("only PEs send messages"),
        };
        self.take(pe, step, outbox)
    }

    fn faults(&self) -> Vec<Fault> {
        let both = |(pe, _)| [Fault::Crash { pe }, Fault::Lose { host: pe }];
        self.running().flat_map(both).collect()
    }

    /// Losses are heard of in the launcher's order. Crashes may be heard of in any, so each comes
    /// over a channel of its own.
    fn strike(&mut self, fault: Fault, outbox: &mut Outbox<Packet>) -> Verdict {
        let (dead, herald) = match fault {
            Fault::Crash { pe } => {
                self.voters[pe as usize] = None;
                (pe, Address::Supervisor { host: pe })
            }
            Fault::Lose { host } => {
                self.voter(host).is_fenced = true;
                (host, Address::Launcher)
            }
        };
        for (pe, _) in self.running() {
            outbox.send(herald, address(pe), Packet::Died(dead));
        }
        Ok(())
    }

    fn health(&self, address: Address) -> Health {
        let Address::Pe { pe, .. } = address else {
            return Health::Running;
        };
        match &self.voters[pe as usize] {
            None => Health::Gone,
            Some(voter) if voter.is_fenced => Health::Fenced,
            Some(_) => Health::Running,
        }
    }

    fn host(&self, address: Address) -> Option<u32> {
        match address {
            Address::Pe { pe, .. } => Some(pe),
            _ => None,
        }
    }

    fn check_finished(&self) -> Verdict {
        for (pe, Voter { decided, .. }) in self.running() {
            require!(
                *decided == self.agreements,
                "PE {pe} hangs in agreement {decided}"
            );
        }
        Ok(())
    }

    fn has_met(&self, situation: &str) -> bool {
        match situation {
            COUNTS_THE_DEAD => self.ledger.counts_the_dead(),
            DECIDERS_DIED => {
                let furthest = self.running().map(|(_, voter)| voter.decided).max();
                furthest.is_some_and(|decided| (decided as usize) < self.ledger.decisions().len())
                    && self.health(address(0)) != Health::Running
            }
            _ => false,
        }
    }
}
