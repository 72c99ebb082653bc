//! The launcher's side of a repair. It orders the job's deaths, and decides when an era begins.

mod local;

use super::{Death, Era, HeapRecords, Notice, Repair, Request, Standing};
use serde::{Deserialize, Serialize};
use std::{fmt, mem};

/// So many deaths of one PE with no new checkpoint end the job.
pub const MAX_DEATHS: u8 = 10;
/// The status of a lost node's PEs, as if by `SIGKILL`.
pub const LOST_STATUS: u8 = 137;

/// The events of one node must come in the order in which they happened there.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// `listened` says whether the PE was listening for crashes.
    Died {
        death: Death,
        listened: bool,
    },
    /// All the node's PEs have died. `listened` says whether they were listening.
    NodeLost {
        node: u32,
        listened: bool,
    },
    /// A lost node is being restarted on this host.
    Moved {
        node: u32,
        host: String,
    },
    Request {
        pe: u32,
        incarnation: u32,
        request: Request,
    },
    Left {
        pe: u32,
        how: Leaving,
    },
    /// A PE that had finalized has initialized again.
    Returned {
        pe: u32,
    },
    /// A new checkpoint has been committed.
    Checkpointed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Leaving {
    Finalized,
    /// With status 0, and without finalizing.
    Exited,
}

/// To be carried out in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Post this on every node that is not lost.
    Notify(Notice),
    /// Start these PEs of one node, which read only the notices that follow.
    Start {
        node: u32,
        /// The node itself must be started first.
        is_lost: bool,
        era: u32,
        replacements: Vec<Replacement>,
    },
    /// End the job. No action follows.
    GiveUp(Defeat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Replacement {
    pub pe: u32,
    pub deaths: u32,
}

/// Why the job can't go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Defeat {
    /// Two survivors ask for different repairs.
    Mismatch([(u32, Repair); 2]),
    /// `pe` waits in a repair for `absent`, which has left.
    Deserted {
        pe: u32,
        repair: Repair,
        absent: u32,
        how: Leaving,
    },
    /// The PE has died [`MAX_DEATHS`] times since the last checkpoint.
    KeepsDying { pe: u32 },
    /// No PE is left, and there is no checkpoint.
    NoCheckpoint,
    /// No PE is left, and `pe` was not listening when it died.
    NotListening { pe: u32 },
    /// The crash came when the others had left, or the dead PE itself had.
    TooLate,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum State {
    Running,
    Arrived,
    /// A replacement that is not yet ready.
    Starting,
    Ready {
        card: Vec<u8>,
        is_survivor: bool,
    },
    /// And not yet repaired.
    Dead,
    Left(Leaving),
    Gone(Standing),
}

impl State {
    fn is_alive(&self) -> bool {
        !matches!(self, Self::Dead | Self::Left(_) | Self::Gone(_))
    }

    /// It has lived in the era that is ending, and is still there.
    fn is_survivor(&self) -> bool {
        match self {
            Self::Running | Self::Arrived => true,
            Self::Ready { is_survivor, .. } => *is_survivor,
            _ => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Pe {
    node: u32,
    state: State,
    deaths: u32,
    deaths_since_checkpoint: u8,
    /// It has died in this era without listening.
    died_deaf: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    /// The repair is the one that the arrived PEs ask for, if there are any.
    Gathering(Option<Repair>),
    Quiesced(Repair),
    Defeated,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Coordinator {
    pes: Vec<Pe>,
    hosts: Vec<String>,
    /// By node.
    is_lost: Vec<bool>,
    era: u32,
    stage: Stage,
    /// How many PEs this stage still waits for, which spares each request a look at all of them.
    awaited: usize,
    has_leavers: bool,
    heap: Option<HeapRecords>,
    has_checkpoint: bool,
    /// Under local recovery, each PE's latest card.
    local_cards: Option<Vec<Vec<u8>>>,
    actions: Vec<Action>,
}

impl Coordinator {
    /// `node_of` goes by PE and `hosts` by node. In a job of one node, `hosts` is empty.
    pub fn new(node_of: &[u32], hosts: Vec<String>) -> Self {
        let nodes = node_of.iter().max().map_or(0, |&last| last as usize + 1);
        let pe = |&node| Pe {
            node,
            state: State::Running,
            deaths: 0,
            deaths_since_checkpoint: 0,
            died_deaf: false,
        };
        Self {
            pes: node_of.iter().map(pe).collect(),
            hosts,
            is_lost: vec![false; nodes],
            era: 0,
            stage: Stage::Gathering(None),
            awaited: node_of.len(),
            has_leavers: false,
            heap: None,
            has_checkpoint: false,
            local_cards: None,
            actions: Vec::new(),
        }
    }

    /// The latest era to be committed.
    pub fn era(&self) -> u32 {
        self.era
    }

    pub fn incarnation(&self, pe: u32) -> u32 {
        1 + self.pes[pe as usize].deaths
    }

    /// Whether the PE runs or is being started, and has not left.
    pub fn is_alive(&self, pe: u32) -> bool {
        self.pes[pe as usize].state.is_alive()
    }

    /// Whether a repair has removed the PE, or left it blank.
    pub fn is_gone(&self, pe: u32) -> bool {
        matches!(self.pes[pe as usize].state, State::Gone(_))
    }

    pub fn handle(&mut self, event: Event) -> Vec<Action> {
        if self.stage == Stage::Defeated {
            return Vec::new();
        }
        let outcome = match self.local_cards {
            Some(_) => self.apply_locally(event),
            None => self.apply(event).and_then(|()| self.advance()),
        };
        if let Err(defeat) = outcome {
            self.stage = Stage::Defeated;
            self.actions = vec![Action::GiveUp(defeat)];
        }
        mem::take(&mut self.actions)
    }

    fn apply(&mut self, event: Event) -> Result<(), Defeat> {
        match event {
            Event::Died { death, listened } => return self.bury(vec![death], listened),
            Event::NodeLost { node, listened } => {
                self.is_lost[node as usize] = true;
                let status = LOST_STATUS;
                let pes = self.find_all(|pe| pe.node == node);
                return self.bury(pes.map(|pe| Death { pe, status }).collect(), listened);
            }
            Event::Moved { node, host } => self.hosts[node as usize] = host,
            Event::Request {
                pe,
                incarnation,
                request,
            } if incarnation == self.incarnation(pe) => return self.take(pe, request),
            Event::Request { .. } => {}
            Event::Left { pe, how } => {
                if self.is_alive(pe) {
                    self.pes[pe as usize].state = State::Left(how);
                    self.has_leavers = true;
                    match self.stage {
                        // Every PE of every job comes here, so this case must be quick.
                        Stage::Gathering(None) => self.awaited -= 1,
                        Stage::Quiesced(repair) => return Err(self.desertion(repair)),
                        _ => self.recount(),
                    }
                }
            }
            Event::Returned { pe } => {
                let state = &mut self.pes[pe as usize].state;
                if *state == State::Left(Leaving::Finalized) {
                    *state = State::Running;
                    self.recount();
                }
            }
            Event::Checkpointed => {
                self.has_checkpoint = true;
                for pe in &mut self.pes {
                    pe.deaths_since_checkpoint = 0;
                }
            }
        }
        Ok(())
    }

    fn take(&mut self, pe: u32, request: Request) -> Result<(), Defeat> {
        let state = &self.pes[pe as usize].state;
        let next = match (request, self.stage, state) {
            (Request::Arrive { era, repair, heap }, Stage::Gathering(asked), State::Running)
                if era == self.era + 1 =>
            {
                if let Some(asked) = asked.filter(|&asked| asked != repair) {
                    let first = self.find(|pe| pe.state == State::Arrived).unwrap_or(pe);
                    return Err(Defeat::Mismatch([(first, asked), (pe, repair)]));
                }
                self.stage = Stage::Gathering(Some(repair));
                let is_behind = |best: &HeapRecords| best.operations < heap.operations;
                if self.heap.as_ref().is_none_or(is_behind) {
                    self.heap = Some(heap);
                }
                State::Arrived
            }
            (
                Request::Ready { era, card },
                Stage::Quiesced(_),
                State::Arrived | State::Starting,
            ) if era == self.era + 1 => {
                let is_survivor = state.is_survivor();
                State::Ready { card, is_survivor }
            }
            _ => return Ok(()),
        };
        self.pes[pe as usize].state = next;
        self.awaited -= 1;
        Ok(())
    }

    fn bury(&mut self, mut deaths: Vec<Death>, listened: bool) -> Result<(), Defeat> {
        let has_left = |death: &Death| matches!(self.pes[death.pe as usize].state, State::Left(_));
        if deaths.iter().any(has_left) {
            return Err(Defeat::TooLate);
        }
        deaths.retain(|death| self.is_alive(death.pe));
        if deaths.is_empty() {
            return Ok(());
        }
        for death in &deaths {
            let pe = &mut self.pes[death.pe as usize];
            // A replacement may die before it can say that it listens.
            pe.died_deaf |= !listened && pe.deaths == 0;
            pe.state = State::Dead;
            pe.deaths += 1;
            pe.deaths_since_checkpoint += 1;
            if pe.deaths_since_checkpoint == MAX_DEATHS {
                return Err(Defeat::KeepsDying { pe: death.pe });
            }
        }
        self.actions.push(Action::Notify(Notice::Died(deaths)));
        if self.find(|pe| pe.state.is_survivor()).is_none() {
            self.check_resumable()?;
            self.quiesce(Repair::Resume);
        } else if let Stage::Quiesced(repair) = self.stage {
            self.quiesce(repair);
        } else {
            self.recount();
        }
        Ok(())
    }

    fn check_resumable(&self) -> Result<(), Defeat> {
        if self.has_leavers {
            Err(Defeat::TooLate)
        } else if let Some(pe) = self.find(|pe| pe.died_deaf) {
            Err(Defeat::NotListening { pe })
        } else if !self.has_checkpoint {
            Err(Defeat::NoCheckpoint)
        } else {
            Ok(())
        }
    }

    fn advance(&mut self) -> Result<(), Defeat> {
        match self.stage {
            Stage::Gathering(Some(Repair::Finalize)) if self.awaited == 0 => self.dismiss(),
            Stage::Gathering(Some(Repair::Finalize)) => {}
            Stage::Gathering(Some(repair)) if self.has_leavers => {
                return Err(self.desertion(repair));
            }
            Stage::Gathering(Some(repair)) if self.awaited == 0 => self.quiesce(repair),
            Stage::Quiesced(repair) if self.awaited == 0 => self.commit(repair),
            _ => {}
        }
        Ok(())
    }

    fn desertion(&self, repair: Repair) -> Defeat {
        let absent = (0..)
            .zip(&self.pes)
            .find_map(|(number, pe)| match pe.state {
                State::Left(how) => Some((number, how)),
                _ => None,
            });
        match (self.find(|pe| pe.state.is_alive()), absent) {
            (Some(pe), Some((absent, how))) => Defeat::Deserted {
                pe,
                repair,
                absent,
                how,
            },
            _ => Defeat::TooLate,
        }
    }

    /// Lets the survivors finalize.
    fn dismiss(&mut self) {
        let era = self.era + 1;
        self.actions.push(Action::Notify(Notice::Quiesced { era }));
        for pe in self.pes.iter_mut().filter(|pe| pe.state.is_alive()) {
            pe.state = State::Left(Leaving::Finalized);
        }
        self.heap = None;
        self.recount();
    }

    /// Enters the second stage, or stays in it, and replaces the dead if `repair` does so.
    fn quiesce(&mut self, repair: Repair) {
        let era = self.era + 1;
        if let Stage::Gathering(_) = mem::replace(&mut self.stage, Stage::Quiesced(repair)) {
            self.actions.push(Action::Notify(Notice::Quiesced { era }));
        }
        if matches!(repair, Repair::Replace | Repair::Resume) {
            let mut dead: Vec<u32> = self.find_all(|pe| pe.state == State::Dead).collect();
            dead.sort_by_key(|&pe| self.pes[pe as usize].node);
            for pe in dead {
                self.replace(pe, era);
            }
        }
        self.recount();
    }

    fn replace(&mut self, pe: u32, era: u32) {
        self.pes[pe as usize].state = State::Starting;
        let Pe { node, deaths, .. } = self.pes[pe as usize];
        let replacement = Replacement { pe, deaths };
        match self.actions.last_mut() {
            Some(Action::Start {
                node: last,
                replacements,
                ..
            }) if *last == node => replacements.push(replacement),
            _ => self.actions.push(Action::Start {
                node,
                is_lost: mem::take(&mut self.is_lost[node as usize]),
                era,
                replacements: vec![replacement],
            }),
        }
    }

    fn commit(&mut self, repair: Repair) {
        self.era += 1;
        let fate = match repair {
            Repair::Shrink => Standing::Removed,
            _ => Standing::Blank,
        };
        let seat = |pe: &mut Pe| {
            pe.died_deaf = false;
            let (standing, card) = match mem::replace(&mut pe.state, State::Running) {
                State::Ready { card, .. } => return (Standing::Member, card),
                State::Gone(standing) if repair != Repair::Shrink => (standing, Vec::new()),
                _ => (fate, Vec::new()),
            };
            pe.state = State::Gone(standing);
            (standing, card)
        };
        let (standings, cards) = self.pes.iter_mut().map(seat).unzip();
        self.actions.push(Action::Notify(Notice::Commit(Era {
            number: self.era,
            repair,
            standings,
            incarnations: self.pes.iter().map(|pe| 1 + pe.deaths).collect(),
            cards,
            heap: self.heap.take(),
            hosts: self.hosts.clone(),
        })));
        self.stage = Stage::Gathering(None);
        self.recount();
    }

    /// Brings what is derived from the PEs' states up to date.
    fn recount(&mut self) {
        let is_gathering = matches!(self.stage, Stage::Gathering(_));
        let is_awaited = |pe: &Pe| match pe.state {
            State::Running | State::Starting => true,
            State::Arrived => !is_gathering,
            _ => false,
        };
        self.awaited = self.find_all(is_awaited).count();
        self.has_leavers = self.find(|pe| matches!(pe.state, State::Left(_))).is_some();
        if is_gathering && self.find(|pe| pe.state == State::Arrived).is_none() {
            self.stage = Stage::Gathering(None);
        }
    }

    fn find(&self, test: impl Fn(&Pe) -> bool) -> Option<u32> {
        self.find_all(test).next()
    }

    fn find_all(&self, test: impl Fn(&Pe) -> bool) -> impl Iterator<Item = u32> {
        let pes = (0..).zip(&self.pes);
        pes.filter_map(move |(number, pe)| test(pe).then_some(number))
    }
}

impl Repair {
    /// The routine that asks for it.
    pub fn routine(self) -> &'static str {
        match self {
            Self::Shrink => "shmemx_ftshrink",
            Self::Blank => "shmemx_ftblank",
            Self::Replace => "shmemx_ftreplace",
            Self::Resume => "shmemx_run_resilient",
            Self::Finalize => "shmem_finalize",
        }
    }
}

impl fmt::Display for Defeat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Mismatch([(a, first), (b, second)]) => {
                let (first, second) = (first.routine(), second.routine());
                write!(f, "PE {a} is in {first}, but PE {b} is in {second}")
            }
            Self::Deserted {
                pe,
                repair,
                absent,
                how,
            } => {
                let done = match how {
                    Leaving::Finalized => "finalized",
                    Leaving::Exited => "exited",
                };
                let routine = repair.routine();
                write!(
                    f,
                    "PE {pe} waits in {routine} for PE {absent}, which has {done}"
                )
            }
            Self::KeepsDying { pe } => {
                write!(
                    f,
                    "PE {pe} has died {MAX_DEATHS} times with no new checkpoint"
                )
            }
            Self::NoCheckpoint => f.write_str("no PE is left, and there is no checkpoint"),
            Self::NotListening { pe } => write!(
                f,
                "no PE is left, and PE {pe} had no crash handler and was not in shmemx_run_resilient"
            ),
            Self::TooLate => f.write_str("PEs have already finalized or exited"),
        }
    }
}
