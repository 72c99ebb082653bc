//! A job that repairs itself: the launcher's real [`Coordinator`], and a model of each PE's side
//! around the real agreement.

mod launcher;
mod process;

use crate::ledger::Ledger;
use crate::protocol::{Address, Envelope, Fault, Health, Outbox, Protocol, Verdict, require};
use farside_proto::agreement::{Message, Tree};
use farside_proto::repair::{Coordinator, Death, Defeat, Event, LOST_STATUS, Repair};
use launcher::Launcher;
use process::{Phase, Process};
use std::sync::Arc;

/// An agreement after a commit finds new deaths, and a second repair is committed.
pub const GOES_ROUND_AGAIN: &str = "a repair follows a repair";
/// A replacement dies and is replaced within one repair.
pub const REPLACED_TWICE: &str = "one repair replaces a PE twice";
/// No PE survives, and the job goes on from its checkpoint.
pub const RESUMED: &str = "the job resumes with no survivor";
/// A lost host's PE runs on while its replacement is a member.
pub const HAUNTED: &str = "a fenced PE outlives its replacement's start";
/// The survivors of a crash finalize with no repair.
pub const DISMISSED: &str = "survivors finalize without a repair";
/// The launcher ends the job for a [`Blunder`].
pub const BLUNDERED: &str = "a blunder ends the job";

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Job {
    pub nodes: u32,
    pub pes_per_node: u32,
    pub program: Program,
    /// What the program asks for.
    pub repair: Repair,
    pub has_checkpoint: bool,
    pub blunder: Option<Blunder>,
}

/// A mistake that PE 0 makes. The job may then have to end, but must not hang.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Blunder {
    /// In a program that serves, it exits before the first repair.
    Exits,
    /// It finalizes where the others repair.
    Finalizes,
}

/// Either way, a repair ends in two agreements, between which a real PE takes its locks again. It
/// is repeated if one of them finds deaths.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Program {
    /// Works for ever, and repairs as soon as it hears of a death.
    Serves,
    /// Ends its work with an agreement. It repairs if that finds deaths, and then finalizes.
    Finishes,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Packet {
    /// To the launcher.
    Event(Event),
    Start,
    Died(Arc<[u32]>),
    Quiesced {
        era: u32,
    },
    Commit(Arc<View>),
    /// The PE has done its work, or has caught up.
    Propose,
    /// All have entered the barrier that ends the program.
    Released,
    /// The moment for [`Blunder::Exits`].
    Exit,
    /// `era` stands for the secret, which an endpoint of another era does not share.
    Message {
        era: u32,
        message: Message,
    },
}

/// What the PEs make of a commit, worked out once for all.
#[derive(Debug, PartialEq, Hash)]
pub struct View {
    era: u32,
    repair: Option<Repair>,
    tree: Tree,
    /// By PE: whom its card leads to, if it is a member.
    cards: Vec<Option<Address>>,
}

impl View {
    fn new(era: u32, repair: Option<Repair>, cards: Vec<Option<Address>>) -> Arc<Self> {
        let members = (0..).zip(&cards).filter_map(|(pe, card)| card.map(|_| pe));
        Arc::new(Self {
            era,
            repair,
            tree: members.collect(),
            cards,
        })
    }

    fn members(&self) -> impl Iterator<Item = u32> {
        (0..)
            .zip(&self.cards)
            .filter_map(|(pe, card)| card.map(|_| pe))
    }
}

#[derive(Clone, PartialEq, Hash)]
pub struct Repairing {
    job: Job,
    /// The checker's states share what a move leaves unchanged.
    launcher: Arc<Launcher>,
    /// By PE: its newest process.
    processes: Vec<Arc<Process>>,
    /// Processes of lost hosts that have been replaced, and still run.
    zombies: Vec<Arc<Process>>,
    /// By era.
    ledgers: Vec<Ledger>,
    /// How many members of this era have entered the last barrier.
    finalizing: usize,
}

impl Repairing {
    pub fn new(job: Job) -> Self {
        let node_of: Vec<u32> = (0..job.nodes * job.pes_per_node)
            .map(|pe| job.node_of(pe))
            .collect();
        let hosts = (0..job.nodes).map(|host| host.to_string()).collect();
        let mut coordinator = Coordinator::new(&node_of, hosts);
        if job.has_checkpoint {
            coordinator.handle(Event::Checkpointed);
        }
        let first = |pe| Some(Address::Pe { pe, incarnation: 1 });
        let view = View::new(0, None, (0..node_of.len() as u32).map(first).collect());
        let process = |(pe, &host)| Arc::new(Process::founder(pe, host, &view));
        Self {
            job,
            processes: (0..).zip(&node_of).map(process).collect(),
            launcher: Arc::new(Launcher::new(coordinator, job.nodes, view)),
            zombies: Vec::new(),
            ledgers: vec![Ledger::default()],
            finalizing: 0,
        }
    }

    /// How many repairs have been committed.
    pub fn era(&self) -> u32 {
        self.launcher.view.era
    }

    /// Why the launcher ended the job, if it did.
    pub fn defeat(&self) -> Option<Defeat> {
        self.launcher.defeat
    }

    fn find(&self, address: Address) -> Option<&Arc<Process>> {
        let Address::Pe { pe, .. } = address else {
            return None;
        };
        let mut candidates = [&self.processes[pe as usize]]
            .into_iter()
            .chain(&self.zombies);
        candidates.find(|process| process.address() == address)
    }

    fn find_mut(&mut self, address: Address) -> &mut Process {
        let Address::Pe { pe, .. } = address else {
            unreachable!("a supervisor only passes packets on");
        };
        let newest = &mut self.processes[pe as usize];
        let mut candidates = [newest].into_iter().chain(&mut self.zombies);
        let found = candidates.find(|process| process.address() == address);
        Arc::make_mut(found.expect("the addressee exists"))
    }

    fn running(&self) -> impl Iterator<Item = &Process> {
        let processes = self.processes.iter().map(Arc::as_ref);
        processes.filter(|process| self.health(process.address()) == Health::Running)
    }

    fn is_connected(&self, host: u32) -> bool {
        let node = &self.launcher.nodes[(host % self.job.nodes) as usize];
        node.host == host && !node.is_lost
    }

    fn is_ending(&self) -> bool {
        self.finalizing > 0
            || self.launcher.was_asked_to_finalize
            || self.processes.iter().any(|process| process.has_left)
    }

    /// Stands in for the barrier in `shmem_finalize`, which a member's earlier death blocks.
    fn enter_last_barrier(&mut self, outbox: &mut Outbox<Packet>) {
        self.finalizing += 1;
        if self.finalizing == self.launcher.members {
            for address in self.launcher.view.cards.iter().flatten() {
                outbox.send(*address, *address, Packet::Released);
            }
        }
    }
}

impl Job {
    fn node_of(&self, pe: u32) -> u32 {
        pe / self.pes_per_node
    }
}

impl Protocol for Repairing {
    type Packet = Packet;

    fn start(&mut self, outbox: &mut Outbox<Packet>) -> Verdict {
        if self.job.program == Program::Finishes {
            for process in &self.processes {
                outbox.send(process.address(), process.address(), Packet::Propose);
            }
        } else if self.job.blunder == Some(Blunder::Exits) {
            let address = self.processes[0].address();
            outbox.send(address, address, Packet::Exit);
        }
        Ok(())
    }

    fn deliver(&mut self, envelope: Envelope<Packet>, outbox: &mut Outbox<Packet>) -> Verdict {
        let Envelope { from, to, packet } = envelope;
        if let Packet::Event(event) = packet {
            return match self.health(from) {
                Health::Running => self.coordinate(event, outbox),
                _ => Ok(()),
            };
        }
        let job = self.job;
        let process = self.find_mut(to);
        let Some(decided) = process.receive(from, packet, &job, outbox)? else {
            return Ok(());
        };
        let (view, deaths) = (&decided.view, &self.launcher.deaths);
        let has_died = |pe: u32| {
            let card = view.cards[pe as usize];
            matches!(card, Some(Address::Pe { incarnation, .. }) if incarnation <= deaths[pe as usize])
        };
        self.ledgers[view.era as usize].record(
            decided.number,
            &decided.decision,
            view.members(),
            has_died,
        )?;
        if job.program == Program::Finishes && decided.confirms_era() && view.era == self.era() {
            self.enter_last_barrier(outbox);
        }
        Ok(())
    }

    fn faults(&self) -> Vec<Fault> {
        let mut faults: Vec<Fault> = (self.running().map(|p| Fault::Crash { pe: p.pe })).collect();
        if self.launcher.defeat.is_none() {
            let nodes = self.launcher.nodes.iter().filter(|node| !node.is_lost);
            faults.extend(nodes.map(|node| Fault::Lose { host: node.host }));
        }
        faults
    }

    fn strike(&mut self, fault: Fault, outbox: &mut Outbox<Packet>) -> Verdict {
        let listened = true;
        match fault {
            Fault::Crash { pe } => {
                let process = Arc::make_mut(&mut self.processes[pe as usize]);
                process.end();
                let status = LOST_STATUS;
                let death = Death { pe, status };
                process.tell_launcher(Event::Died { death, listened }, outbox);
                Ok(())
            }
            Fault::Lose { host } => {
                let node = host % self.job.nodes;
                Arc::make_mut(&mut self.launcher).nodes[node as usize].is_lost = true;
                self.coordinate(Event::NodeLost { node, listened }, outbox)
            }
        }
    }

    fn health(&self, address: Address) -> Health {
        match (address, self.find(address)) {
            _ if self.launcher.defeat.is_some() => Health::Gone,
            (Address::Launcher, _) => Health::Running,
            (Address::Supervisor { host }, _) if self.is_connected(host) => Health::Running,
            (_, Some(process)) if process.phase == Phase::Ended => Health::Gone,
            (_, Some(process)) if self.is_connected(process.host) => Health::Running,
            (_, Some(_)) => Health::Fenced,
            (_, None) => Health::Gone,
        }
    }

    fn host(&self, address: Address) -> Option<u32> {
        match address {
            Address::Supervisor { host } => Some(host),
            _ => self.find(address).map(|process| process.host),
        }
    }

    fn check_finished(&self) -> Verdict {
        if self.launcher.defeat.is_some() {
            return Ok(());
        }
        let view = &self.launcher.view;
        for Process { pe, phase, era, .. } in self.running() {
            require!(
                self.job.program == Program::Serves && (*phase, *era) == (Phase::Working, view.era),
                "PE {pe} hangs as {phase:?} in era {era}"
            );
        }
        match self.job.program {
            Program::Serves => {
                let is_there = |pe| {
                    let process = &self.processes[pe as usize];
                    process.has_left || self.health(process.address()) == Health::Running
                };
                // The last survivors may leave without a repair.
                let is_over = self.running().next().is_none() && self.is_ending();
                require!(
                    is_over || view.members().all(is_there),
                    "a death is never repaired"
                );
            }
            Program::Finishes => require!(self.is_ending(), "the job ends unfinished"),
        }
        Ok(())
    }

    fn has_met(&self, situation: &str) -> bool {
        let view = &self.launcher.view;
        let found_deaths = |ledger: &Ledger| ledger.decisions().iter().any(|d| !d.dead.is_empty());
        match situation {
            GOES_ROUND_AGAIN => view.era >= 2 && found_deaths(&self.ledgers[1]),
            REPLACED_TWICE => {
                let is_third = |card: &Address| matches!(card, Address::Pe { incarnation: 3, .. });
                view.era == 1 && view.cards.iter().flatten().any(is_third)
            }
            RESUMED => view.repair == Some(Repair::Resume) && self.job.repair != Repair::Resume,
            HAUNTED => view.era > 0 && !self.zombies.is_empty(),
            BLUNDERED => matches!(
                self.defeat(),
                Some(Defeat::Mismatch(_) | Defeat::Deserted { .. })
            ),
            DISMISSED => self.launcher.has_dismissed,
            _ => false,
        }
    }
}
