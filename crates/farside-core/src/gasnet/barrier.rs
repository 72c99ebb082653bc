//! The split-phase barrier, whose members may name it and learn whether the names agree.
//!
//! When all the job is on one node, each member shows a word and reads the others'. Otherwise, and in
//! smaller teams, the names are merged along a dissemination barrier.

use super::exchange::has_folds;
use super::plan::{BARRIER, Plan};
use super::team::Serial;
use super::{Gasnet, Party, Team};
use crate::active::{self, Post};
use crate::error::{Error, Result};
use crate::link;
use crate::wait::{Blocker, Condition};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    /// Agrees with every name.
    Anonymous,
    Given(i32),
    Mismatch,
}

/// A shown word has the round above the name.
const NAME_BITS: u32 = 34;

impl Name {
    #[inline(always)]
    fn encode(self) -> u64 {
        match self {
            Self::Anonymous => 0,
            Self::Given(name) => 1 << 32 | u64::from(name as u32),
            Self::Mismatch => 2 << 32,
        }
    }

    #[inline(always)]
    fn decode(word: u64) -> Self {
        match word >> 32 & 3 {
            0 => Self::Anonymous,
            1 => Self::Given(word as i32),
            _ => Self::Mismatch,
        }
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Anonymous, name) | (name, Self::Anonymous) => name,
            _ if self == other => self,
            _ => Self::Mismatch,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Matched,
    Mismatched,
    NotReady,
}

/// The client makes one call at a time, so these atomics need no order.
#[derive(Default)]
pub(super) struct Barrier {
    rounds: Serial,
    /// The era plus one between a notify and its wait, and otherwise zero.
    notified: AtomicU32,
    /// The operation that merges the names, or zero if the members show words.
    operation: AtomicU64,
    /// The names merged so far, and room for another member's.
    names: [AtomicU64; 2],
}

/// A round in which the members show words.
struct Showing<'a> {
    post: &'a Post,
    world: &'a crate::team::Team,
    round: u32,
    /// The members before this rank have arrived, with this name between them.
    next: u32,
    name: Name,
    /// The wait has stopped for a reduction, which a member may need before it arrives.
    is_paused: bool,
}

impl Showing<'_> {
    #[inline(always)]
    fn seat(&self, rank: u32) -> usize {
        self.post.seat(self.world.pe(rank)).unwrap_or_default()
    }
}

impl Condition for Showing<'_> {
    #[inline(always)]
    fn is_met(&mut self) -> bool {
        while self.next < self.world.size() {
            if self.next != self.world.rank() {
                let word = self
                    .post
                    .word(self.seat(self.next), self.round)
                    .load(Acquire);
                if (word ^ u64::from(self.round) << NAME_BITS) >> NAME_BITS != 0 {
                    self.is_paused = has_folds();
                    return self.is_paused;
                }
                self.name = self.name.merge(Name::decode(word));
            }
            self.next += 1;
        }
        true
    }

    fn blocker(&self) -> Blocker {
        Blocker::Member(self.world.pe(self.next))
    }
}

impl Gasnet {
    #[inline]
    pub fn notify(&self, team: &Team, party: Party, name: Name) -> Result<()> {
        active::check_free("enter a barrier")?;
        let (runtime, seat) = (self.runtime, self.seat(team, party)?);
        let (barrier, era) = (&seat.barrier, runtime.era());
        if barrier.notified.load(Relaxed) == era + 1 {
            return Error::argument("the barrier has been notified already, and not waited for");
        }
        barrier.notified.store(era + 1, Relaxed);
        barrier.names[0].store(name.encode(), Relaxed);
        barrier.operation.store(0, Relaxed);
        let Some(post) = runtime.post()? else {
            return Ok(());
        };
        let round = barrier.rounds.next(era);
        if std::ptr::eq(seat, &self.world.seat) && link::current().is_none() {
            let word = post.word(runtime.process.index as usize, round);
            word.store(u64::from(round) << NAME_BITS | name.encode(), Release);
            return Ok(());
        }
        self.disseminate(team, party, round)
    }

    #[inline(never)]
    fn disseminate(&self, team: &Team, party: Party, round: u32) -> Result<()> {
        let place = self.place(team, party)?;
        let (mut plan, barrier) = (Plan::new(&place), &place.seat.barrier);
        let merge = |a, b| Name::decode(a).merge(Name::decode(b)).encode();
        plan.meet(
            BARRIER,
            Some((
                merge,
                barrier.names.each_ref().map(|name| name.as_ptr() as usize),
            )),
        );
        // SAFETY: a team is not freed in the middle of a barrier, and nothing else uses the words.
        let operation = unsafe { self.start(plan.finish(round, false))? };
        barrier.operation.store(operation, Relaxed);
        Ok(())
    }

    /// Ends the barrier if all have notified, and waits for that if `blocks`.
    #[inline]
    pub fn finish_barrier(
        &self,
        team: &Team,
        party: Party,
        name: Name,
        blocks: bool,
    ) -> Result<Outcome> {
        active::check_free("wait")?;
        let barrier = &self.seat(team, party)?.barrier;
        let era = self.runtime.era();
        match barrier.notified.load(Relaxed) {
            0 => return Error::argument("the barrier has not been notified"),
            // A repair has come between.
            notified if notified != era + 1 => {
                barrier.notified.store(0, Relaxed);
                return Err(Error::Crashed.into());
            }
            _ => {}
        }
        let has_ended = match barrier.operation.load(Relaxed) {
            0 => self.read_words(barrier, barrier.rounds.last(era), blocks),
            operation if blocks => self.await_any(&[operation]).map(|()| true),
            operation => self.test_operation(operation),
        };
        if matches!(has_ended, Ok(false)) {
            return Ok(Outcome::NotReady);
        }
        barrier.notified.store(0, Relaxed);
        has_ended?;
        Ok(
            match Name::decode(barrier.names[0].load(Relaxed)).merge(name) {
                Name::Mismatch => Outcome::Mismatched,
                _ => Outcome::Matched,
            },
        )
    }

    #[inline(always)]
    fn read_words(&self, barrier: &Barrier, round: u32, blocks: bool) -> Result<bool> {
        let Some(post) = self.runtime.post()? else {
            return Ok(true);
        };
        let (world, name) = (
            self.runtime.world(),
            Name::decode(barrier.names[0].load(Relaxed)),
        );
        let mut showing = Showing {
            post,
            world,
            round,
            next: 0,
            name,
            is_paused: false,
        };
        if blocks {
            self.runtime.waiter.wait(&mut showing)?;
            while std::mem::take(&mut showing.is_paused) {
                self.run_folds()?;
                self.runtime.waiter.wait(&mut showing)?;
            }
        } else {
            self.poll()?;
            if !showing.is_met() || showing.is_paused {
                return self.refuse_after_crash().map(|()| false);
            }
        }
        barrier.names[0].store(showing.name.encode(), Relaxed);
        (0..world.size()).for_each(|rank| post.wake_seat(showing.seat(rank)));
        Ok(true)
    }

    /// Polls, and says whether the operation has ended.
    pub fn test_operation(&self, operation: u64) -> Result<bool> {
        self.poll()?;
        if self.has_ended(operation, false) {
            return Ok(true);
        }
        self.refuse_after_crash().map(|()| false)
    }

    /// Ends a client's own loop of tests where a wait would have ended.
    pub fn refuse_after_crash(&self) -> Result<()> {
        if !crate::recovery::is_broken() {
            return Ok(());
        }
        self.abandon_all();
        Err(Error::Crashed.into())
    }

    pub fn is_in_barrier(&self, team: &Team) -> bool {
        team.seat.barrier.notified.load(Relaxed) == self.runtime.era() + 1
    }

    /// What the names of the last barrier came to.
    pub fn barrier_result(&self, team: &Team) -> Name {
        Name::decode(team.seat.barrier.names[0].load(Relaxed))
    }
}
