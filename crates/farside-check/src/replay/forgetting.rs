//! Keeps memory bounded, by dropping what every thread knows to be over.

use super::Replay;
use crate::access::Access;
use crate::clock::{Clock, Key, Knowledge};
use std::sync::Arc;

/// The accesses that are remembered in a job of up to 16 PEs. Larger ones have longer clocks.
const MOST_ACCESSES: usize = 1 << 19;
const FEWEST_ACCESSES: usize = 1 << 15;

/// An addition brings the next tidying as much nearer as this many accesses that a search passes.
const ADDITION: usize = 8;

pub struct Budget {
    /// How much work may come before the next tidying, which so costs a constant share of it.
    left: usize,
    limit: usize,
}

impl Budget {
    pub fn new(pes: u32) -> Self {
        let limit = (MOST_ACCESSES / (pes as usize).div_ceil(16).max(1)).max(FEWEST_ACCESSES);
        Self { left: 0, limit }
    }

    pub fn spend_on_addition(&mut self) {
        self.left = self.left.saturating_sub(ADDITION);
    }

    /// A word that many sites have used is slow to search, long before it takes much memory.
    pub fn spend_on_passing(&mut self) {
        self.left = self.left.saturating_sub(1);
    }
}

impl Replay {
    pub(super) fn tidy(&mut self) {
        if self.budget.left > 0 {
            return;
        }
        self.raise_floor();
        let common = Knowledge {
            floor: &self.floor,
            clock: &Clock::default(),
            own: None,
        };
        let is_live = |access: &Access| {
            !access.is_over(common, &access.extent.span()) || access.may_overtake(common)
        };
        let shadows = self
            .pes
            .iter_mut()
            .flat_map(|pe| [&mut pe.memory, &mut pe.buffers]);
        let mut remaining = shadows.map(|shadow| shadow.retain(is_live)).sum();
        while remaining > self.budget.limit / 2 {
            remaining = self.forget_oldest();
        }
        let additions = remaining + self.gates.len() + 1024 + 16 * self.threads.len();
        self.budget.left = additions * ADDITION;
    }

    fn raise_floor(&mut self) {
        for pe in &self.pes {
            for thread in pe.timelines.values() {
                let clock = &mut self.threads.entry(*thread).or_default().clock;
                Arc::make_mut(clock).raise(Key::Ran(*thread), pe.time);
            }
        }
        self.floor
            .rise(self.threads.values().map(|thread| &*thread.clock));
        let floor = &self.floor;
        for thread in self.threads.values_mut() {
            Arc::make_mut(&mut thread.clock).trim(floor);
        }
        self.gates.retain(|_, clock| {
            clock.trim(floor);
            !clock.is_empty()
        });
        for pe in &mut self.pes {
            pe.lanes.retain(|_, lanes| {
                lanes.retain(|lane| lane.last_use > floor.get(Key::Complete(lane.id)));
                !lanes.is_empty()
            });
        }
    }

    /// Drops the older half of each PE's accesses, and gives the number that remain. What they would
    /// have told a waiter is told to every waiter, so this can hide a fault but never invent one.
    fn forget_oldest(&mut self) -> usize {
        self.note(format!(
            "more than {} accesses were unordered at once, so the older were forgotten",
            self.budget.limit / 2
        ));
        let mut times = vec![Vec::new(); self.pes.len()];
        for shadow in self
            .pes
            .iter_mut()
            .flat_map(|pe| [&mut pe.memory, &mut pe.buffers])
        {
            shadow.retain(|access| {
                times[access.step.pe as usize].push(access.step.time);
                true
            });
        }
        let median = |mut times: Vec<u64>| match times.len() {
            0 => 0,
            len => *times.select_nth_unstable(len / 2).1,
        };
        let medians = Vec::from_iter(times.into_iter().map(median));
        let is_kept = |access: &Access| access.step.time > medians[access.step.pe as usize];
        let mut remaining = 0;
        for pe in 0..self.pes.len() {
            let mut memory = std::mem::take(&mut self.pes[pe].memory);
            let mut forgotten = std::mem::take(&mut self.pes[pe].forgotten);
            remaining += memory.retain(|access| {
                if !is_kept(access) {
                    self.hear(access, &mut forgotten);
                }
                is_kept(access)
            });
            let pe = &mut self.pes[pe];
            (pe.memory, pe.forgotten) = (memory, forgotten);
            remaining += pe.buffers.retain(is_kept);
        }
        remaining
    }
}
