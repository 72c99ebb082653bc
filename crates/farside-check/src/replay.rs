//! The state of a job as its steps are replayed.

mod collectives;
mod faults;
mod flags;
mod forgetting;
mod ordering;
mod transfers;

use crate::access::{Access, Role, Route, Step};
use crate::clock::{Clock, Floor, Knowledge, LaneId, ThreadId, Time};
use crate::finding::Finding;
use crate::objects::{Heap, Variables};
use crate::shadow::Shadow;
use crate::sites::Sites;
use farside_proto::check::{Action, After, Extent, Gate, Record, Ticket};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// What a record has to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    Variables,
    Ticket {
        pe: u32,
        number: u64,
    },
    /// Another member's entry.
    Meeting(u64),
}

#[derive(Default)]
struct Pe {
    time: Time,
    is_instrumented: bool,
    timelines: FxHashMap<u32, ThreadId>,
    /// By context.
    lanes: FxHashMap<u64, Vec<Lane>>,
    next_ticket: u64,
    heap: Heap,
    memory: Shadow,
    /// The private buffers of its pending operations.
    buffers: Shadow,
    /// The messages of the writes that had to be forgotten.
    forgotten: Clock,
    locks: FxHashSet<u64>,
    sync_arrays: FxHashMap<u64, collectives::SyncUse>,
}

struct Lane {
    id: LaneId,
    thread: ThreadId,
    last_use: Time,
}

#[derive(Default)]
struct Thread {
    clock: Arc<Clock>,
    /// By PE, its last put on each context.
    last_puts: FxHashMap<u32, Vec<(Step, Extent, Route)>>,
    suspicions: Vec<flags::Suspicion>,
    /// By sender, the last flag that it has seen since its last collective.
    flags: FxHashMap<ThreadId, flags::Flag>,
}

pub struct Replay {
    pes: Vec<Pe>,
    threads: FxHashMap<ThreadId, Thread>,
    /// Threads and lanes draw their numbers from here.
    ids: u32,
    floor: Floor,
    /// Those among one PE's threads are under its number.
    gates: FxHashMap<(Option<u32>, Gate), Clock>,
    meetings: FxHashMap<u64, collectives::Meetings>,
    signals: FxHashMap<(u32, u64), u32>,
    sites: Sites,
    variables: Variables,
    has_variables: bool,
    budget: forgetting::Budget,
    faults: faults::Faults,
    notes: Vec<String>,
}

impl Replay {
    pub fn new(pes: u32) -> Self {
        let mut replay = Self {
            pes: Vec::from_iter((0..pes).map(|_| Pe::default())),
            threads: FxHashMap::default(),
            ids: 0,
            floor: Floor::default(),
            gates: FxHashMap::default(),
            meetings: FxHashMap::default(),
            signals: FxHashMap::default(),
            sites: Sites::new(),
            variables: Variables::default(),
            has_variables: false,
            budget: forgetting::Budget::new(pes),
            faults: faults::Faults::default(),
            notes: Vec::new(),
        };
        // Nothing may be forgotten that a PE which has yet to speak might conflict with.
        (0..pes).for_each(|pe| _ = replay.thread_of(pe, 0));
        replay
    }

    pub fn obstacle(&self, pe: u32, record: &Record) -> Option<Obstacle> {
        match record {
            Record::Begin { .. } if pe != 0 && !self.has_variables => Some(Obstacle::Variables),
            &Record::Step {
                action:
                    Action::Leave {
                        meeting,
                        rank,
                        after,
                    },
                ..
            } => (!self.may_leave(meeting, rank, after)).then_some(Obstacle::Meeting(meeting)),
            &Record::Step {
                action:
                    Action::Receive {
                        meeting,
                        rank,
                        root,
                        ..
                    },
                ..
            } => {
                let after = After {
                    start: root,
                    end: root.saturating_add(1),
                };
                (!self.may_leave(meeting, rank, after)).then_some(Obstacle::Meeting(meeting))
            }
            Record::Step { action, .. } => {
                let Ticket { pe, number } = action.ticket()?;
                (number > self.pes.get(pe as usize)?.next_ticket)
                    .then_some(Obstacle::Ticket { pe, number })
            }
            _ => None,
        }
    }

    /// Gives the obstacle that the record may have removed.
    pub fn apply(&mut self, pe: u32, record: Record) -> Option<Obstacle> {
        match record {
            Record::Variable { start, len, name } => self.variables.define(start, len, name),
            Record::Begin { is_instrumented } => {
                self.pes[pe as usize].is_instrumented = is_instrumented;
                self.has_variables = true;
                if !is_instrumented {
                    self.note("loads and stores are checked only after oshcc --check".into());
                }
                return Some(Obstacle::Variables);
            }
            Record::Site { number, site } => self.sites.define(pe, number, site),
            Record::Step {
                timeline,
                site,
                action,
            } => {
                self.pes[pe as usize].time += 1;
                let step = Step {
                    pe,
                    thread: self.thread_of(pe, timeline),
                    time: self.pes[pe as usize].time,
                    site: self.sites.id(pe, site),
                };
                let cleared = self.cleared_by(&action);
                self.act(step, timeline, action);
                self.tidy();
                return cleared;
            }
            Record::Stop(_) => {}
        }
        None
    }

    fn cleared_by(&mut self, action: &Action) -> Option<Obstacle> {
        if let Action::Enter(entry) = action {
            return Some(Obstacle::Meeting(entry.meeting));
        }
        let pe = action.ticket()?.pe;
        let next = &mut self.pes.get_mut(pe as usize)?.next_ticket;
        *next += 1;
        Some(Obstacle::Ticket { pe, number: *next })
    }

    fn act(&mut self, step: Step, timeline: u32, action: Action) {
        match action {
            Action::Transfer(transfer) => self.transfer(step, &transfer),
            Action::Touch { pe, extent, writes } => {
                let role = if pe == step.pe {
                    Role::Plain
                } else {
                    Role::Pointer
                };
                self.access(pe, Access::immediate(step, extent, writes, role));
            }
            Action::Use { extent, writes } => {
                self.access(
                    step.pe,
                    Access::immediate(step, extent, writes, Role::Buffer),
                );
            }
            Action::Watch { extent } => {
                if let Some(extent) = extent.normalized() {
                    self.check_bounds(&Access::immediate(step, extent, false, Role::Buffer));
                }
            }
            Action::Look {
                ticket,
                words,
                awaits,
            } => self.look(step, ticket.pe, &words, awaits),
            Action::Fence { context, pes } => self.fence(step, context, pes.as_deref()),
            Action::Quiet { context, pes } => self.quiet(step, context, pes.as_deref()),
            Action::Changed { site, extent } => {
                self.changed(step, self.sites.id(step.pe, site), extent);
            }
            Action::Release(gate, _) => self.release(step, gate),
            Action::Acquire(gate, _) => self.acquire(step, gate),
            Action::Enter(entry) => self.enter(step, &entry),
            Action::Receive {
                meeting,
                rank,
                root,
                extent,
            } => _ = self.receive(step.pe, meeting, [rank, root], extent),
            Action::Leave {
                meeting,
                rank,
                after,
            } => self.leave(step, meeting, rank, after),
            Action::Allocated { start, len } => {
                let heap = &mut self.pes[step.pe as usize].heap;
                heap.allocate(start..start.saturating_add(len), step);
            }
            Action::Freed { start } => {
                if let Some(bytes) = self.pes[step.pe as usize].heap.free(start, step) {
                    self.check_free(step, Extent::bytes(start, bytes.end - start));
                }
            }
            Action::End => {
                self.confirm_suspicions(step.thread);
                self.threads.remove(&step.thread);
                self.pes[step.pe as usize].timelines.remove(&timeline);
            }
        }
    }

    fn fresh_id(ids: &mut u32) -> u32 {
        *ids += 1;
        *ids
    }

    fn thread_of(&mut self, pe: u32, timeline: u32) -> ThreadId {
        let timelines = &mut self.pes[pe as usize].timelines;
        *timelines.entry(timeline).or_insert_with(|| {
            let thread = Self::fresh_id(&mut self.ids);
            self.threads.insert(thread, Thread::default());
            thread
        })
    }

    fn thread(&mut self, step: Step) -> &mut Thread {
        self.threads.entry(step.thread).or_default()
    }

    /// The step's clock, to change.
    fn clock(&mut self, step: Step) -> &mut Clock {
        Arc::make_mut(&mut self.thread(step).clock)
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    #[cfg(test)]
    pub fn remembered(&mut self) -> usize {
        let shadows = self.pes.iter_mut().map(|pe| &mut pe.memory);
        shadows.map(|shadow| shadow.retain(|_| true)).sum()
    }

    pub fn has_begun(&self) -> bool {
        self.has_variables
    }

    pub fn findings(&self) -> &[Finding] {
        &self.faults.findings
    }

    pub fn finish(mut self) -> (Vec<Finding>, Vec<String>) {
        let mut threads = Vec::from_iter(self.threads.keys().copied());
        threads.sort_unstable();
        threads
            .into_iter()
            .for_each(|thread| self.confirm_suspicions(thread));
        (self.faults.findings, self.notes)
    }
}

impl Step {
    fn knows<'a>(self, floor: &'a Floor, clock: &'a Clock) -> Knowledge<'a> {
        let own = Some((self.thread, self.time));
        Knowledge { floor, clock, own }
    }
}
