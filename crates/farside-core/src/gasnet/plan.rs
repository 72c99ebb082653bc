//! One member's steps in each collective.

use super::steps::{Fold, Merge, Operation, Span, Step, Transfer};
use super::team::Place;
use crate::error::{Error, Result};
use farside_proto::schedule::{Tree, dissemination, staggered};
use std::collections::VecDeque;

/// Up to this many members, everybody sends to everybody in a gather to all.
const MOST_DIRECT: u32 = 16;

/// The first phases of a collective's parts. A part takes one for each doubling at most.
pub(super) const ENTRY: u32 = 0;
pub(super) const DATA: u32 = 32;
const RESULT: u32 = 33;
pub(super) const EXIT: u32 = 64;
pub(super) const BARRIER: u32 = 96;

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

    fn size(&self) -> u32 {
        self.place.roll.members.len() as u32
    }

    pub fn me(&self) -> u32 {
        self.place.rank
    }

    /// A member's block in an array that has one for each number.
    pub fn block(&self, array: Span, rank: u32) -> Span {
        array.part(
            self.place.roll.members[rank as usize].number as usize,
            array.len,
        )
    }

    fn send(&self, phase: u32, rank: u32, data: Span) -> Transfer {
        Transfer {
            is_send: true,
            phase,
            rank,
            pe: self.place.roll.members[rank as usize].pe,
            data,
        }
    }

    fn receive(&self, phase: u32, rank: u32, data: Span) -> Transfer {
        Transfer {
            is_send: false,
            ..self.send(phase, rank, data)
        }
    }

    fn add(&mut self, transfers: Vec<Transfer>) {
        self.steps.push_back(Step::Transfers(transfers));
    }

    pub fn copy(&mut self, to: Span, from: Span) {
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
    fn others(&self) -> impl Iterator<Item = u32> + use<> {
        staggered(self.me(), self.size()).skip(1)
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
        for (phase, [to, from]) in (first_phase..).zip(dissemination(self.me(), self.size())) {
            self.add(vec![
                self.send(phase, to, mine),
                self.receive(phase, from, theirs),
            ]);
            self.steps
                .extend(words.map(|(merge, words)| Step::Merge(merge, words)));
        }
    }

    /// Down a binomial tree.
    pub fn broadcast(&mut self, phase: u32, root: u32, data: Span) {
        let size = self.size();
        let position = (self.me() + size - root) % size;
        let rank_at = |position| (root + position) % size;
        if let Some(parent) = Tree::BINOMIAL.parent(position) {
            self.add(vec![self.receive(phase, rank_at(parent), data)]);
        }
        let children = Tree::BINOMIAL.children(position, size).rev();
        self.add(
            children
                .map(|child| self.send(phase, rank_at(child), data))
                .collect(),
        );
    }

    pub fn scatter(&mut self, root: u32, dest: Span, source: Span) {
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

    pub fn gather(&mut self, root: u32, dest: Span, source: Span) {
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
    pub fn exchange(&mut self, dest: Span, source: impl Fn(&Self, u32) -> Span) {
        self.copy(self.block(dest, self.me()), source(self, self.me()));
        let pair = |rank| {
            [
                self.receive(DATA, rank, self.block(dest, rank)),
                self.send(DATA, rank, source(self, rank)),
            ]
        };
        self.add(self.others().flat_map(pair).collect());
    }

    pub fn gather_all(&mut self, dest: Span, source: Span) {
        // The blocks of the dead stay untouched, so an array with such gaps can't be broadcast.
        if self.size() <= MOST_DIRECT || self.size() != self.place.roll.size {
            return self.exchange(dest, |_, _| source);
        }
        self.gather(0, dest, source);
        self.broadcast(
            RESULT,
            0,
            Span {
                len: dest.len * self.size() as usize,
                ..dest
            },
        );
    }

    /// Up a binomial tree to the first member, which keeps the operands in order.
    pub fn reduce(&mut self, root: u32, dest: Span, source: Span, fold: Fold) {
        let (size, me, mut sum) = (self.size(), self.me(), source);
        let mut buffers = None;
        for child in Tree::BINOMIAL.children(me, size) {
            let [right, result, spare] =
                buffers.get_or_insert_with(|| [(); 3].map(|()| self.buffer(source.len)));
            self.add(vec![self.receive(DATA, child, *right)]);
            self.steps.push_back(Step::Fold {
                fold,
                result: *result,
                left: sum,
                right: *right,
            });
            sum = *result;
            std::mem::swap(result, spare);
        }
        match Tree::BINOMIAL.parent(me) {
            Some(parent) => self.add(vec![self.send(DATA, parent, sum)]),
            None if root == 0 => self.copy(dest, sum),
            None => self.add(vec![self.send(RESULT, root, sum)]),
        }
        if me == root && root != 0 {
            self.add(vec![self.receive(RESULT, 0, dest)]);
        }
    }

    pub fn rank_of(&self, image: u32) -> Result<u32> {
        let roll = &self.place.roll;
        roll.members
            .binary_search_by_key(&image, |member| member.number)
            .map(|rank| rank as u32)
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
