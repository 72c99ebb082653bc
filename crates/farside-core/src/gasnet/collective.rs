//! The steps of each collective.

use super::exchange::{Operation, Span, Step, Transfer};
use super::team::Place;
use super::{Gasnet, Party, Team};
use crate::active;
use crate::error::{Error, Result};
use crate::rma::{Elements, non_null};
use std::collections::VecDeque;
use std::ffi::c_int;

/// Joins two members' words in a barrier.
type Merge = fn(u64, u64) -> u64;

/// One collective in this many waits for its receivers.
const THROTTLE: u32 = 64;
/// Up to this many members, everybody sends to everybody in a gather to all.
const MOST_DIRECT: usize = 16;

/// The first phases of a collective's parts. A part takes one for each doubling at most.
const ENTRY: u32 = 0;
const DATA: u32 = 32;
const RESULT: u32 = 33;
const EXIT: u32 = 64;
pub(super) const BARRIER: u32 = 96;

/// A client's reduction function, with all its arguments but the operands.
#[derive(Clone, Copy)]
pub struct Fold {
    pub function: unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, c_int, c_int),
    pub elements: Elements,
    pub flags: c_int,
    pub argument: c_int,
}

impl Fold {
    pub(super) unsafe fn apply(self, result: usize, left: usize, right: usize) {
        let Elements { count, width } = self.elements;
        // SAFETY: passed on from the caller.
        unsafe {
            (self.function)(
                result,
                count,
                left,
                count,
                right,
                width,
                self.flags,
                self.argument,
            )
        }
    }
}

/// A root is an image's number.
#[derive(Clone, Copy)]
pub enum Pattern {
    Broadcast(u32),
    Scatter(u32),
    Gather(u32),
    GatherAll,
    Exchange,
    /// Combines the images' arrays element by element, in the order of the images.
    Reduce(u32, Fold),
}

/// Whether all images meet before any data moves, and after all has.
#[derive(Clone, Copy, Default)]
pub struct Syncs {
    pub before: bool,
    pub after: bool,
}

/// One image's part in a collective. `bytes` is the size of a block.
pub struct Collective {
    pub pattern: Pattern,
    pub dest: usize,
    pub source: usize,
    pub bytes: usize,
    pub syncs: Syncs,
}

pub(super) struct Plan<'a> {
    place: &'a Place<'a>,
    steps: VecDeque<Step>,
    scratch: Vec<Box<[u128]>>,
}

const NOTHING: Span = Span { start: 0, len: 0 };

impl<'a> Plan<'a> {
    pub fn new(place: &'a Place) -> Self {
        Self {
            place,
            steps: VecDeque::new(),
            scratch: Vec::new(),
        }
    }

    pub fn finish(self, serial: u32, is_throttled: bool) -> Operation {
        let Self {
            place,
            steps,
            scratch,
        } = self;
        Operation {
            channel: place.roll.channel,
            serial,
            rank: place.rank,
            is_throttled,
            steps,
            scratch,
            open: 0,
        }
    }

    fn size(&self) -> usize {
        self.place.roll.members.len()
    }

    fn me(&self) -> usize {
        self.place.rank as usize
    }

    /// A member's block in an array that has one for each number.
    fn block(&self, array: Span, rank: usize) -> Span {
        array.part(self.place.roll.members[rank].number as usize, array.len)
    }

    fn send(&self, phase: u32, rank: usize, data: Span) -> Transfer {
        let rank = rank % self.size();
        Transfer {
            is_send: true,
            phase,
            rank: rank as u32,
            pe: self.place.roll.members[rank].pe,
            data,
        }
    }

    fn receive(&self, phase: u32, rank: usize, data: Span) -> Transfer {
        Transfer {
            is_send: false,
            ..self.send(phase, rank, data)
        }
    }

    fn add(&mut self, transfers: Vec<Transfer>) {
        self.steps.push_back(Step::Transfers(transfers));
    }

    fn copy(&mut self, to: Span, from: Span) {
        self.steps.push_back(Step::Copy { to, from });
    }

    fn buffer(&mut self, len: usize) -> Span {
        self.scratch
            .push(vec![0; len.div_ceil(size_of::<u128>())].into());
        let start = self
            .scratch
            .last_mut()
            .map_or(0, |last| last.as_mut_ptr() as usize);
        Span { start, len }
    }

    /// The other members, starting after this one so that they don't all send to the same.
    fn others(&self) -> impl Iterator<Item = usize> + use<> {
        (self.me() + 1..self.size()).chain(0..self.me())
    }

    fn doublings(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.size().next_power_of_two().ilog2()).map(|step| 1 << step)
    }

    /// A dissemination barrier. With `words`, the first ends up merged with every member's.
    pub fn meet(&mut self, first_phase: u32, words: Option<(Merge, [usize; 2])>) {
        let spans = words.map(|(_, words)| {
            words.map(|start| Span {
                start,
                len: size_of::<u64>(),
            })
        });
        let [mine, theirs] = spans.unwrap_or([NOTHING; 2]);
        for (phase, distance) in (first_phase..).zip(self.doublings()) {
            let (to, from) = (self.me() + distance, self.me() + self.size() - distance);
            self.add(vec![
                self.send(phase, to, mine),
                self.receive(phase, from, theirs),
            ]);
            self.steps
                .extend(words.map(|(merge, words)| Step::Merge(merge, words)));
        }
    }

    /// Down a binomial tree.
    fn broadcast(&mut self, phase: u32, root: usize, data: Span) {
        let (size, me) = (self.size(), self.me());
        let offset = (me + size - root) % size;
        if offset != 0 {
            self.add(vec![self.receive(
                phase,
                me + size - (1 << offset.ilog2()),
                data,
            )]);
        }
        let children = self
            .doublings()
            .filter(|&distance| distance > offset && offset + distance < size);
        self.add(
            children
                .map(|distance| self.send(phase, me + distance, data))
                .collect(),
        );
    }

    fn scatter(&mut self, root: usize, dest: Span, source: Span) {
        if self.me() != root {
            return self.add(vec![self.receive(DATA, root, dest)]);
        }
        self.copy(dest, self.block(source, root));
        self.add(
            self.others()
                .map(|rank| self.send(DATA, rank, self.block(source, rank)))
                .collect(),
        );
    }

    fn gather(&mut self, root: usize, dest: Span, source: Span) {
        if self.me() != root {
            return self.add(vec![self.send(DATA, root, source)]);
        }
        self.copy(self.block(dest, root), source);
        self.add(
            self.others()
                .map(|rank| self.receive(DATA, rank, self.block(dest, rank)))
                .collect(),
        );
    }

    /// Every member gets the block that `source` gives for its rank.
    fn exchange(&mut self, dest: Span, source: impl Fn(&Self, usize) -> Span) {
        self.copy(self.block(dest, self.me()), source(self, self.me()));
        let pair = |rank| {
            [
                self.receive(DATA, rank, self.block(dest, rank)),
                self.send(DATA, rank, source(self, rank)),
            ]
        };
        self.add(self.others().flat_map(pair).collect());
    }

    fn gather_all(&mut self, dest: Span, source: Span) {
        // The blocks of the dead stay untouched, so an array with such gaps can't be broadcast.
        if self.size() <= MOST_DIRECT || self.size() != self.place.roll.size as usize {
            return self.exchange(dest, |_, _| source);
        }
        self.gather(0, dest, source);
        self.broadcast(
            RESULT,
            0,
            Span {
                len: dest.len * self.size(),
                ..dest
            },
        );
    }

    /// Up a binomial tree to the first member, which keeps the operands in order.
    fn reduce(&mut self, root: usize, dest: Span, source: Span, fold: Fold) {
        let (size, me, mut sum) = (self.size(), self.me(), source);
        let children = self
            .doublings()
            .take_while(|&distance| me & distance == 0 && me + distance < size);
        let mut buffers = None;
        for distance in children {
            let [right, result, spare] =
                buffers.get_or_insert_with(|| [(); 3].map(|()| self.buffer(source.len)));
            self.add(vec![self.receive(DATA, me + distance, *right)]);
            self.steps.push_back(Step::Fold {
                fold,
                result: *result,
                left: sum,
                right: *right,
            });
            sum = *result;
            std::mem::swap(result, spare);
        }
        match (me, root) {
            (0, 0) => self.copy(dest, sum),
            (0, _) => self.add(vec![self.send(RESULT, root, sum)]),
            _ => self.add(vec![self.send(DATA, me & (me - 1), sum)]),
        }
        if me == root && root != 0 {
            self.add(vec![self.receive(RESULT, 0, dest)]);
        }
    }

    fn rank_of(&self, image: u32) -> Result<usize> {
        let roll = &self.place.roll;
        roll.members
            .binary_search_by_key(&image, |member| member.number)
            .or_else(|_| {
                Error::argument(match image < roll.size {
                    true => format!("the root, image {image}, is dead"),
                    false => format!(
                        "the root is {image}, but the team has images 0 to {}",
                        roll.size - 1
                    ),
                })
            })
    }
}

impl Gasnet {
    /// Starts a collective, and gives its handle.
    ///
    /// # Safety
    /// The buffers that this image uses must stay valid until the collective has ended.
    pub unsafe fn start_collective(
        &self,
        team: &Team,
        party: Party,
        call: &Collective,
    ) -> Result<u64> {
        active::check_free("call a collective")?;
        let &Collective {
            pattern,
            bytes,
            syncs,
            ..
        } = call;
        let place = self.place(team, party)?;
        Elements {
            count: place.roll.size as usize,
            width: bytes,
        }
        .bytes()?;
        let mut plan = Plan::new(&place);
        let [dest, source] = [call.dest, call.source].map(|start| Span { start, len: bytes });
        let root = match pattern {
            Pattern::Broadcast(root)
            | Pattern::Scatter(root)
            | Pattern::Gather(root)
            | Pattern::Reduce(root, _) => plan.rank_of(root)?,
            Pattern::GatherAll | Pattern::Exchange => plan.me(),
        };
        let is_root = root == plan.me();
        let fans_out = matches!(pattern, Pattern::Broadcast(_) | Pattern::Scatter(_));
        if bytes != 0 && (is_root || fans_out) {
            non_null("dst", call.dest as *const u8)?;
        }
        if bytes != 0 && (is_root || !fans_out) {
            non_null("src", call.source as *const u8)?;
        }
        if syncs.before {
            plan.meet(ENTRY, None);
        }
        match pattern {
            Pattern::Broadcast(_) => {
                if is_root {
                    plan.copy(dest, source);
                }
                plan.broadcast(DATA, root, dest);
            }
            Pattern::Scatter(_) => plan.scatter(root, dest, source),
            Pattern::Gather(_) => plan.gather(root, dest, source),
            Pattern::GatherAll => plan.gather_all(dest, source),
            Pattern::Exchange => plan.exchange(dest, |plan, rank| plan.block(source, rank)),
            Pattern::Reduce(_, fold) => plan.reduce(root, dest, source, fold),
        }
        if syncs.after {
            plan.meet(EXIT, None);
        }
        let serial = place.seat.collectives.next(self.runtime.era());
        // SAFETY: passed on from the caller.
        unsafe { self.start(plan.finish(serial, serial.is_multiple_of(THROTTLE))) }
    }
}
