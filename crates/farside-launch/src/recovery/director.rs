//! What a job does about its crashes, and what the user is told: a state machine with no system
//! calls and no clock of its own.
//!
//! A crash is announced only once a survivor has heard of it, or the dead are being replaced. Until
//! then it may be *conceded*, and ends the job just as if Farside had no recovery.

use super::journals::Copies;
use super::kills::{Kill, Moment, Victim};
use super::messages::{Crash, Inheritance, News, Order};
use crate::error::Error;
use crate::report::{self, name_pes};
use crate::tools::{Incident, IncidentKind};
use farside_proto::repair::{Action, Coordinator, Death, Defeat, Era, Event, LOST_STATUS};
use farside_proto::repair::{Notice, Repair};
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fmt::Display;
use std::mem;
use std::time::{Duration, Instant};

#[derive(Debug, PartialEq, Eq)]
pub enum Casualty {
    Pe(Crash),
    /// A lost node.
    Node(Error),
}

/// To be carried out in order.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Broadcast(Order),
    Tell {
        node: u32,
        order: Order,
    },
    /// Start a lost node again, and then call [`moved`](Director::moved) or
    /// [`give_up`](Director::give_up).
    Restart {
        node: u32,
        inheritance: Inheritance,
    },
    KillNode {
        node: u32,
        kill: Kill,
    },
    Say(String),
    Concede(Casualty),
    End {
        status: u8,
    },
}

pub struct Director {
    coordinator: Coordinator,
    node_of: Vec<u32>,
    nodes: Vec<NodeRecord>,
    journals: HashMap<u32, Copies>,
    checkpoints: u64,
    /// Latest first, with those by the clock last, and the time from which those count.
    kills: Vec<Kill>,
    started: Option<Instant>,
    /// Those not yet announced, each with the first PE that it took.
    unheard: VecDeque<(u32, Casualty)>,
    outage: Option<Outage>,
    has_handler: bool,
    is_stopped: bool,
    /// Why a crash was conceded.
    excuse: Option<String>,
    steps: Vec<Step>,
    incidents: Vec<Incident>,
}

#[derive(Default)]
struct NodeRecord {
    /// Absent on one machine.
    host: Option<String>,
    /// Present once the node's PEs have started.
    heap_span: Option<u64>,
    is_listening: bool,
}

impl NodeRecord {
    fn has_started(&self) -> bool {
        self.heap_span.is_some()
    }
}

/// The time from a crash to the end of its repair.
struct Outage {
    since: Instant,
    /// That of the first to die.
    status: u8,
    dead: BTreeSet<u32>,
    /// The nodes that have been restarted.
    moved: BTreeSet<u32>,
}

impl Director {
    /// `node_of` goes by PE and `hosts` by node. On one machine, `hosts` is empty.
    pub fn new(node_of: Vec<u32>, hosts: &[String], kills: &[Kill]) -> Self {
        let record = |node| NodeRecord {
            host: hosts.get(node).cloned(),
            ..NodeRecord::default()
        };
        let mut kills = kills.to_vec();
        kills.sort_by_key(|kill| kill.moment);
        kills.reverse();
        let several = if hosts.len() > 1 { hosts } else { &[] };
        Self {
            coordinator: Coordinator::new(&node_of, several.to_vec()),
            node_of,
            nodes: (0..hosts.len().max(1)).map(record).collect(),
            journals: HashMap::new(),
            checkpoints: 0,
            kills,
            started: None,
            unheard: VecDeque::new(),
            outage: None,
            has_handler: false,
            is_stopped: false,
            excuse: None,
            steps: Vec::new(),
            incidents: Vec::new(),
        }
    }

    /// Under `--recover local`, the dead are replaced at once.
    pub fn local_if(mut self, is_local: bool) -> Self {
        if is_local {
            self.coordinator.recover_locally();
        }
        self
    }

    pub fn hear(&mut self, node: u32, news: News, now: Instant) -> Vec<Step> {
        match news {
            News::Started { heap_span } => {
                self.nodes[node as usize].heap_span = Some(heap_span);
                // A kill must not find its victim still in the last barrier of `shmem_init`.
                if self.nodes.iter().all(NodeRecord::has_started) {
                    self.started.get_or_insert(now);
                }
            }
            News::Listening(is_listening) => self.nodes[node as usize].is_listening = is_listening,
            News::Checkpoints(count) if count > self.checkpoints => {
                self.checkpoints = count;
                self.coordinate(Event::Checkpointed, now);
                self.kill_at_checkpoint();
            }
            News::Checkpoints(_) => {}
            News::Handler => self.has_handler = true,
            News::Journal(delta) => self.journals.entry(delta.pe).or_default().update(delta),
            News::Request {
                pe,
                incarnation,
                request,
            } => {
                let event = Event::Request {
                    pe,
                    incarnation,
                    request,
                };
                self.coordinate(event, now);
            }
            News::Left { pe, how } => {
                self.coordinate(Event::Left { pe, how }, now);
                self.review_if_deserted();
            }
            News::Returned { pe } => self.coordinate(Event::Returned { pe }, now),
            News::Crashed(crash) => {
                let (pe, status, listened) = (crash.pe, crash.exit.status(), crash.listened);
                let death = Death { pe, status };
                self.record(&[pe], status, Casualty::Pe(crash), now);
                self.coordinate(Event::Died { death, listened }, now);
            }
            News::Heard { pe } => {
                let place = self.unheard.iter().position(|&(first, _)| first == pe);
                self.announce(place.map_or(0, |place| place + 1));
            }
            News::Deaf { pe } if self.unheard.is_empty() => self.end(deafness(pe)),
            News::Deaf { pe } | News::DeafNeighbour { pe } => self.concede(deafness(pe)),
        }
        mem::take(&mut self.steps)
    }

    /// The crashes and recoveries since the last call, for a tool.
    pub fn take_incidents(&mut self) -> Vec<Incident> {
        mem::take(&mut self.incidents)
    }

    /// Whether the job has got far enough to survive the loss of a node.
    pub fn can_lose_nodes(&self) -> bool {
        // `shmem_init` ends in a barrier, so one node speaks for all.
        self.nodes.iter().any(NodeRecord::has_started) && !self.is_stopped
    }

    pub fn lose(&mut self, node: u32, error: Error, now: Instant) -> Vec<Step> {
        let is_alive = |pe: &u32| self.coordinator.is_alive(*pe);
        let dead: Vec<u32> = self.pes_of(node).filter(is_alive).collect();
        self.record(&dead, LOST_STATUS, Casualty::Node(error), now);
        let listened = self.nodes[node as usize].is_listening;
        self.coordinate(Event::NodeLost { node, listened }, now);
        if dead.is_empty() && self.unheard.len() == 1 {
            // Nobody needs to hear of it.
            self.announce(1);
        }
        mem::take(&mut self.steps)
    }

    pub fn moved(&mut self, node: u32, host: String, now: Instant) {
        self.nodes[node as usize] = NodeRecord {
            host: Some(host.clone()),
            is_listening: false,
            ..self.nodes[node as usize]
        };
        if let Some(outage) = &mut self.outage {
            outage.moved.insert(node);
        }
        if self.nodes.len() > 1 {
            self.coordinate(Event::Moved { node, host }, now);
        }
    }

    pub fn give_up(&mut self, why: impl Display) -> Vec<Step> {
        self.end(why);
        mem::take(&mut self.steps)
    }

    /// The job is ending for some other reason.
    pub fn stop(&mut self) -> Vec<Step> {
        self.is_stopped = true;
        let casualties = self.unheard.drain(..);
        casualties.map(|(_, it)| Step::Concede(it)).collect()
    }

    /// Whether all the node's PEs have crashed for good.
    pub fn is_vacant(&self, node: u32) -> bool {
        self.pes_of(node).all(|pe| self.coordinator.is_gone(pe))
    }

    /// Whether some crash may still be conceded.
    pub fn is_undecided(&self) -> bool {
        !self.unheard.is_empty()
    }

    /// When to [`tick`](Self::tick).
    pub fn deadline(&self) -> Option<Instant> {
        let kill = self.kills.last().filter(|_| !self.is_stopped)?;
        match kill.moment {
            Moment::After(delay) => Some(self.started? + delay),
            Moment::Checkpoint(_) => None,
        }
    }

    pub fn tick(&mut self, now: Instant) -> Vec<Step> {
        while self.deadline().is_some_and(|at| at <= now)
            && let Some(kill) = self.kills.pop()
        {
            self.kill(kill);
        }
        mem::take(&mut self.steps)
    }

    fn kill_at_checkpoint(&mut self) {
        let reached = Moment::Checkpoint(1)..=Moment::Checkpoint(self.checkpoints);
        let is_due = |kill: &Kill| reached.contains(&kill.moment);
        while !self.is_stopped
            && let Some(place) = self.kills.iter().rposition(is_due)
        {
            let kill = self.kills.remove(place);
            self.kill(kill);
        }
    }

    fn kill(&mut self, kill: Kill) {
        match kill.victim {
            Victim::Node(node) => self.steps.push(Step::KillNode { node, kill }),
            Victim::Pe(pe) if self.coordinator.is_alive(pe) => {
                self.say(format!("killing PE {pe}, for {kill}"));
                let (node, order) = (self.node_of[pe as usize], Order::Kill { pe });
                self.steps.push(Step::Tell { node, order });
            }
            Victim::Pe(pe) => self.say(format!("{kill}: PE {pe} is no longer running")),
        }
    }

    /// What remains to be said when the job is over, in whole lines.
    pub fn last_words(&self, status: u8) -> String {
        let is_news = self.nodes.iter().any(|node| node.is_listening);
        let excuse = self.excuse.iter().filter(|_| is_news);
        let excuse = excuse.map(|why| format!("cannot recover: {why}"));
        let spared = self.kills.iter().rev().filter(|_| status == 0);
        let spared = spared.map(|kill| format!("the job ended before {kill}"));
        excuse.chain(spared).map(report::line).collect()
    }

    /// The last survivors may leave just as a PE dies. Only a handler can have made up for that.
    fn review_if_deserted(&mut self) {
        let is_open = self.is_undecided() || (self.outage.is_some() && !self.has_handler);
        if !is_open || (0..self.node_of.len() as u32).any(|pe| self.coordinator.is_alive(pe)) {
            return;
        }
        if self.is_undecided() {
            self.concede(Defeat::TooLate);
        } else {
            self.end(Defeat::TooLate);
        }
    }

    fn pes_of(&self, node: u32) -> std::ops::Range<u32> {
        let first_on = |node| self.node_of.partition_point(|&other| other < node) as u32;
        first_on(node)..first_on(node + 1)
    }

    fn record(&mut self, dead: &[u32], status: u8, casualty: Casualty, now: Instant) {
        let incident = Incident::now(IncidentKind::Crash, dead.to_vec(), self.describe(&casualty));
        self.incidents.push(incident);
        if self.is_stopped {
            return self.steps.push(Step::Concede(casualty));
        }
        let first = dead.first().copied();
        self.unheard
            .push_back((first.unwrap_or(u32::MAX), casualty));
        if first.is_some() {
            let outage = self.outage.get_or_insert_with(|| Outage {
                since: now,
                status,
                dead: BTreeSet::new(),
                moved: BTreeSet::new(),
            });
            outage.dead.extend(dead);
        }
    }

    fn coordinate(&mut self, event: Event, now: Instant) {
        if self.is_stopped {
            return;
        }
        for action in self.coordinator.handle(event) {
            match action {
                Action::Notify(notice) => {
                    let line = match &notice {
                        Notice::Commit(era) => self.describe_recovery(era, now),
                        _ => None,
                    };
                    let is_death = matches!(notice, Notice::Died(_));
                    self.steps.push(Step::Broadcast(Order::Post(notice)));
                    if !is_death {
                        self.announce(self.unheard.len());
                    }
                    self.steps.extend(line.map(Step::Say));
                }
                Action::Start {
                    node,
                    is_lost,
                    era,
                    replacements,
                } => {
                    self.announce(self.unheard.len());
                    if is_lost {
                        let inheritance = self.inheritance(node);
                        self.steps.push(Step::Restart { node, inheritance });
                    }
                    let order = Order::Replace { era, replacements };
                    self.steps.push(Step::Tell { node, order });
                }
                Action::GiveUp(why @ (Defeat::NotListening { .. } | Defeat::TooLate))
                    if !self.unheard.is_empty() =>
                {
                    self.concede(why)
                }
                Action::GiveUp(why) => self.end(why),
            }
        }
    }

    fn inheritance(&self, node: u32) -> Inheritance {
        // Any node's heaps have room for what the whole job has agreed on.
        let records = [&self.nodes[node as usize]].into_iter().chain(&self.nodes);
        let copies = |pe| self.journals.get(&pe).cloned().unwrap_or_default();
        Inheritance {
            heap_span: records.flat_map(|node| node.heap_span).next().unwrap_or(0),
            checkpoints: self.checkpoints,
            journals: self.pes_of(node).map(copies).collect(),
        }
    }

    /// Tells the user of the first `count` casualties.
    fn announce(&mut self, count: usize) {
        for (_, casualty) in self.unheard.drain(..count).collect::<Vec<_>>() {
            self.say(self.describe(&casualty));
        }
    }

    fn describe(&self, casualty: &Casualty) -> String {
        let crash = match casualty {
            Casualty::Pe(crash) => crash,
            Casualty::Node(error) => return error.to_string(),
        };
        let pe = crash.pe;
        let host = &self.nodes[self.node_of[pe as usize] as usize].host;
        let sentence = crash
            .sentence
            .clone()
            .unwrap_or_else(|| crash.exit.describe(pe));
        sentence + &report::place(host.as_deref())
    }

    fn describe_recovery(&mut self, era: &Era, now: Instant) -> Option<String> {
        let outage = self.outage.take()?;
        let pes = Vec::from_iter(outage.dead);
        let dead = name_pes(&pes);
        let mut line = format!("recovered in {}: ", duration(now - outage.since));
        line += &match era.repair {
            Repair::Shrink => format!("removed {dead}"),
            Repair::Blank | Repair::Finalize => format!("left {dead} blank"),
            Repair::Replace => format!("replaced {dead}"),
            Repair::Resume => format!("replaced {dead} for a rollback"),
        };
        for node in outage.moved {
            let host = self.nodes[node as usize].host.as_deref();
            line += &format!("; node {node} is now on {}", host.unwrap_or_default());
        }
        self.incidents
            .push(Incident::now(IncidentKind::Recovery, pes, line.clone()));
        Some(line)
    }

    fn concede(&mut self, why: impl Display) {
        if !self.is_stopped {
            self.excuse = Some(why.to_string());
        }
        let steps = self.stop();
        self.steps.extend(steps);
    }

    fn end(&mut self, why: impl Display) {
        if !mem::replace(&mut self.is_stopped, true) {
            self.announce(self.unheard.len());
            self.say(format!("giving up: {why}"));
            let status = self.outage.as_ref().map_or(1, |outage| outage.status);
            self.steps.push(Step::End { status });
        }
    }

    fn say(&mut self, line: String) {
        self.steps.push(Step::Say(line));
    }
}

fn deafness(pe: u32) -> String {
    format!("PE {pe} has no crash handler and is not in shmemx_run_resilient")
}

fn duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.1} s"),
        seconds => format!("{:.1} ms", seconds * 1e3),
    }
}

#[cfg(test)]
mod tests;
