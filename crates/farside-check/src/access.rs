//! An access to memory, and when it is known to be over.

use crate::clock::{Clock, Key, Knowledge, LaneId, ThreadId, Time};
use crate::sites::{Number, SiteId};
use farside_proto::check::Extent;
use std::ops::Range;
use std::sync::Arc;

/// A step of some thread.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub pe: u32,
    pub thread: ThreadId,
    pub time: Time,
    pub site: SiteId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// A load or store in the PE's own memory.
    Plain,
    /// One through `shmem_ptr`.
    Pointer,
    /// The remote end of a put or a get.
    Target,
    Atomic(Option<Number>),
    /// The caller's buffer.
    Buffer,
    Free,
}

/// The way that an operation takes to its PE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub lane: LaneId,
    pub context: u64,
    pub pe: u32,
    /// Whether a fence orders this part of the operation.
    pub obeys_fences: bool,
    /// The number of the signal that follows it.
    pub signal: Option<u32>,
}

/// A wait or an atomic has seen these bytes of a write arrive.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub bytes: Range<u64>,
    pub thread: ThreadId,
    pub time: Time,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub step: Step,
    pub extent: Extent,
    pub writes: bool,
    pub role: Role,
    pub route: Option<Route>,
    /// It may go on after its call has returned.
    pub is_pending: bool,
    pub message: Option<Box<Message>>,
}

/// What a put or an atomic tells whoever sees it.
#[derive(Clone, Debug)]
pub struct Message {
    pub clock: Arc<Clock>,
    /// The thread's last put to the same PE on each context, if nothing orders it before this.
    pub overtakes: Vec<(Step, Extent, Route)>,
    pub sightings: Vec<Sighting>,
}

impl Access {
    /// One that is over when its step is.
    pub fn immediate(step: Step, extent: Extent, writes: bool, role: Role) -> Self {
        Self {
            step,
            extent,
            writes,
            role,
            route: None,
            is_pending: false,
            message: None,
        }
    }

    pub fn has_started(&self, known: Knowledge) -> bool {
        known.has(Key::Ran(self.step.thread), self.step.time)
    }

    /// Whether it is known to be over, at least for `bytes`.
    pub fn is_over(&self, known: Knowledge, bytes: &Range<u64>) -> bool {
        let Some(route) = self.route.filter(|_| self.is_pending) else {
            return self.has_started(known);
        };
        let is_seen = |it: &Sighting| {
            it.bytes.start <= bytes.start
                && bytes.end <= it.bytes.end
                && known.has(Key::Ran(it.thread), it.time)
        };
        route.is_complete(known, self.step.time)
            || self
                .message
                .iter()
                .any(|it| it.sightings.iter().any(is_seen))
    }

    /// Whether a wait that sees it could still take a put for arrived that has not.
    pub fn may_overtake(&self, known: Knowledge) -> bool {
        let mut puts = self.message.iter().flat_map(|it| &it.overtakes);
        puts.any(|(put, _, route)| !route.is_complete(known, put.time))
    }

    /// The first bytes that this and a `later` one may use at once, given what that one knows.
    pub fn clash(&self, later: &Self, known: Knowledge) -> Option<Range<u64>> {
        if let (Role::Atomic(mine), Role::Atomic(theirs)) = (self.role, later.role)
            && self.extent == later.extent
            && mine.zip(theirs).is_none_or(|(mine, theirs)| mine == theirs)
        {
            return None;
        }
        if self.is_over(known, &self.extent.span()) || self.is_fenced_before(later, known) {
            return None;
        }
        let mut common = self.extent.common(&later.extent);
        common.find(|bytes| !self.is_over(known, bytes))
    }

    fn is_fenced_before(&self, later: &Self, known: Knowledge) -> bool {
        self.route.zip(later.route).is_some_and(|(first, second)| {
            self.step.pe == later.step.pe
                && self.role != Role::Buffer
                && later.role != Role::Buffer
                && second.obeys_fences
                && first.is_fenced(second.context, known, self.step.time)
        })
    }

    pub fn note_sighting(&mut self, new: Sighting) {
        let Some(message) = self.message.as_mut().filter(|_| self.is_pending) else {
            return;
        };
        let touches = |old: &&mut Sighting| {
            old.thread == new.thread
                && old.bytes.start <= new.bytes.end
                && new.bytes.start <= old.bytes.end
        };
        match message.sightings.iter_mut().find(touches) {
            // It keeps its time: a look at the next word says nothing against the earlier ones.
            Some(old) => {
                old.bytes = old.bytes.start.min(new.bytes.start)..old.bytes.end.max(new.bytes.end);
            }
            None => message.sightings.push(new),
        }
    }

    /// In the present tense.
    pub fn verb(&self) -> &'static str {
        match (self.role, self.writes) {
            (Role::Free, _) => "frees",
            (Role::Atomic(_), true) => "updates",
            (_, true) => "writes",
            (_, false) => "reads",
        }
    }
}

impl Route {
    /// Whether an operation that set out at `time` is known to have arrived.
    pub fn is_complete(&self, known: Knowledge, time: Time) -> bool {
        let Self { lane, pe, .. } = *self;
        known.has(Key::Complete(lane), time)
            || known.has(Key::CompleteAt(lane, pe), time)
            || (self.obeys_fences && known.has(Key::Delivered(lane, pe), time))
            || self
                .signal
                .is_some_and(|it| known.has(Key::Signalled(lane, it), time))
    }

    /// Whether it arrives before what the same PE now sends on `context`.
    pub fn is_fenced(&self, context: u64, known: Knowledge, time: Time) -> bool {
        self.obeys_fences && self.context == context && known.fenced(self.lane, self.pe) >= time
    }
}
