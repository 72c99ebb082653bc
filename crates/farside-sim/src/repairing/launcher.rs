//! Carries out the coordinator's actions, and checks each against what is really so.

use super::process::{Phase, Process, card, heap_records};
use super::{Blunder, Packet, Repairing, View};
use crate::ledger::Ledger;
use crate::protocol::{Address, Health, Outbox, Protocol, Verdict, require};
use farside_proto::repair::{Action, Coordinator, Death, Defeat, Era, Event, MAX_DEATHS};
use farside_proto::repair::{Notice, Repair, Replacement, Request, Standing};
use std::sync::Arc;

#[derive(Clone, PartialEq, Hash)]
pub struct Launcher {
    coordinator: Coordinator,
    pub nodes: Vec<Node>,
    /// The last commit, and how many members it has.
    pub view: Arc<View>,
    pub members: usize,
    /// By PE: how many of its deaths have been announced.
    pub deaths: Vec<u32>,
    pub was_asked_to_finalize: bool,
    pub has_dismissed: bool,
    pub defeat: Option<Defeat>,
}

#[derive(Clone, PartialEq, Hash)]
pub struct Node {
    /// The node's number, plus the number of nodes for each restart.
    pub host: u32,
    pub is_lost: bool,
}

impl Launcher {
    pub fn new(coordinator: Coordinator, nodes: u32, view: Arc<View>) -> Self {
        let is_lost = false;
        Self {
            coordinator,
            nodes: (0..nodes).map(|host| Node { host, is_lost }).collect(),
            members: view.cards.len(),
            deaths: vec![0; view.cards.len()],
            view,
            was_asked_to_finalize: false,
            has_dismissed: false,
            defeat: None,
        }
    }
}

impl Repairing {
    pub(super) fn coordinate(&mut self, event: Event, outbox: &mut Outbox<Packet>) -> Verdict {
        if let Event::Request {
            request: Request::Arrive { repair, .. },
            ..
        } = event
        {
            self.launcher().was_asked_to_finalize |= repair == Repair::Finalize;
        }
        for action in self.launcher().coordinator.handle(event) {
            match action {
                Action::Notify(Notice::Died(deaths)) => self.announce(&deaths, outbox)?,
                Action::Notify(Notice::Quiesced { era }) => self.quiesce(era, outbox)?,
                Action::Notify(Notice::Commit(era)) => self.commit(&era, outbox)?,
                Action::Start {
                    node,
                    is_lost,
                    era,
                    replacements,
                } => {
                    self.prepare_node(node, is_lost, outbox)?;
                    for replacement in replacements {
                        self.replace(replacement, node, era, outbox)?;
                    }
                }
                Action::GiveUp(defeat) => self.give_up(defeat)?,
            }
        }
        Ok(())
    }

    fn launcher(&mut self) -> &mut Launcher {
        Arc::make_mut(&mut self.launcher)
    }

    fn notify(&self, notice: Packet, outbox: &mut Outbox<Packet>) {
        for process in self.running() {
            outbox.send(Address::Launcher, process.address(), notice.clone());
        }
    }

    fn is_buried(&self, process: &Process) -> bool {
        process.incarnation <= self.launcher.deaths[process.pe as usize]
    }

    /// Those that run and have been members. Uncommitted replacements are left out.
    fn survivors(&self) -> impl Iterator<Item = &Process> {
        self.running()
            .filter(|process| process.first_era <= self.era())
    }

    fn announce(&mut self, deaths: &[Death], outbox: &mut Outbox<Packet>) -> Verdict {
        for &Death { pe, .. } in deaths {
            let process = &self.processes[pe as usize];
            let health = self.health(process.address());
            require!(health != Health::Running, "PE {pe} is declared dead alive");
            require!(!self.is_buried(process), "PE {pe} is declared dead twice");
            self.launcher().deaths[pe as usize] += 1;
        }
        self.notify(Packet::Died(deaths.iter().map(|d| d.pe).collect()), outbox);
        Ok(())
    }

    fn require_quiet(&self, era: u32) -> Verdict {
        require!(era == self.era() + 1, "era {era} follows {}", self.era());
        for Process { pe, phase, .. } in self.survivors() {
            let is_quiet = matches!(phase, Phase::Arrived(_) | Phase::Ready);
            require!(is_quiet, "era {era} is prepared while PE {pe} is {phase:?}");
        }
        Ok(())
    }

    fn quiesce(&mut self, era: u32, outbox: &mut Outbox<Packet>) -> Verdict {
        self.require_quiet(era)?;
        if self
            .running()
            .any(|process| process.phase == Phase::Arrived(Repair::Finalize))
        {
            self.launcher().has_dismissed = true;
        }
        self.notify(Packet::Quiesced { era }, outbox);
        Ok(())
    }

    fn prepare_node(&mut self, node: u32, is_lost: bool, outbox: &mut Outbox<Packet>) -> Verdict {
        let nodes = self.job.nodes;
        let state = &mut self.launcher().nodes[node as usize];
        require!(is_lost == state.is_lost, "node {node} is started wrongly");
        if !is_lost {
            return Ok(());
        }
        (state.host, state.is_lost) = (state.host + nodes, false);
        let host = state.host.to_string();
        self.coordinate(Event::Moved { node, host }, outbox)
    }

    fn replace(
        &mut self,
        Replacement { pe, deaths }: Replacement,
        node: u32,
        era: u32,
        outbox: &mut Outbox<Packet>,
    ) -> Verdict {
        // Otherwise a survivor could still write to the seat that the replacement takes.
        self.require_quiet(era)?;
        let old = &self.processes[pe as usize];
        require!(self.is_buried(old), "PE {pe} is replaced before its death");
        require!(
            (deaths, node) == (old.incarnation, self.job.node_of(pe)),
            "PE {pe} restarts on node {node} after {deaths} deaths"
        );
        let is_member = self.launcher.view.cards[pe as usize].is_some();
        require!(is_member, "PE {pe} returns after it was left out");
        let host = self.launcher.nodes[node as usize].host;
        let new = Arc::new(Process::replacement(pe, deaths + 1, host, era));
        outbox.send(Address::Launcher, new.address(), Packet::Start);
        let old = std::mem::replace(&mut self.processes[pe as usize], new);
        if old.phase != Phase::Ended {
            self.zombies.push(old);
        }
        Ok(())
    }

    fn commit(&mut self, era: &Era, outbox: &mut Outbox<Packet>) -> Verdict {
        self.require_quiet(era.number)?;
        let has_survivors = self.survivors().next().is_some();
        require!(
            era.repair == self.job.repair || (era.repair == Repair::Resume && !has_survivors),
            "{:?} is committed unasked",
            era.repair
        );
        let hosts = self.launcher.nodes.iter().map(|node| node.host.to_string());
        require!(
            hosts.eq(era.hosts.iter().cloned()),
            "stale hosts: {:?}",
            era.hosts
        );
        for Process { pe, .. } in self.survivors() {
            let own = heap_records(*pe, era.number);
            let is_newest = (era.heap.as_ref()).is_some_and(|best| {
                best.operations >= own.operations && best.encoded == own.encoded
            });
            require!(is_newest, "{:?} is behind PE {pe}'s records", era.heap);
        }
        let cards = self
            .processes
            .iter()
            .map(|process| self.check_seat(process, era));
        let view = View::new(
            era.number,
            Some(era.repair),
            cards.collect::<Result<_, _>>()?,
        );
        self.notify(Packet::Commit(view.clone()), outbox);
        self.launcher().members = view.members().count();
        self.launcher().view = view;
        self.ledgers.push(Ledger::default());
        self.finalizing = 0;
        Ok(())
    }

    /// Gives the address on a member's card.
    fn check_seat(&self, process: &Process, era: &Era) -> Result<Option<Address>, String> {
        let (pe, at) = (process.pe, process.pe as usize);
        let (standing, shown) = (era.standings[at], &era.cards[at]);
        require!(
            era.incarnations[at] == 1 + self.launcher.deaths[at],
            "PE {pe} has the wrong incarnation"
        );
        if standing == Standing::Member {
            require!(!self.is_buried(process), "PE {pe} is a member, but dead");
            let current = card(pe, process.incarnation, era.number);
            require!(*shown == current, "PE {pe}'s card is stale");
            return Ok(Some(process.address()));
        }
        require!(self.is_buried(process), "PE {pe} is left out alive");
        require!(shown.is_empty(), "PE {pe} is dead, but has a card");
        let was_member = self.launcher.view.cards[at].is_some();
        let is_asked_for = match (self.job.repair, standing) {
            (Repair::Shrink, Standing::Removed) | (Repair::Blank, Standing::Blank) => {
                era.repair != Repair::Resume || !was_member
            }
            _ => false,
        };
        require!(is_asked_for, "{:?} leaves PE {pe} {standing:?}", era.repair);
        Ok(None)
    }

    /// The PEs of this model all listen for crashes.
    fn give_up(&mut self, defeat: Defeat) -> Verdict {
        let is_justified = match defeat {
            Defeat::NoCheckpoint => !self.job.has_checkpoint && self.survivors().next().is_none(),
            Defeat::TooLate => self.is_ending(),
            Defeat::Mismatch(_) => self.job.blunder == Some(Blunder::Finalizes),
            Defeat::Deserted { absent, .. } => {
                self.job.blunder.is_some() && self.processes[absent as usize].has_left
            }
            Defeat::KeepsDying { pe } => {
                self.launcher.deaths[pe as usize] + 1 >= u32::from(MAX_DEATHS)
            }
            Defeat::NotListening { .. } => false,
        };
        require!(is_justified, "the launcher gives up needlessly: {defeat}");
        self.launcher().defeat = Some(defeat);
        Ok(())
    }
}
