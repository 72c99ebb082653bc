//! Locks that are granted first come, first served.
//!
//! A lock is a ticket counter and a "now serving" counter, in the two halves of one PE's copy of
//! the lock variable.

use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::space::Access;
use crate::wait::{Bed, Blocker, Condition};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

#[repr(C)]
struct Counters {
    serving: AtomicU32,
    next: AtomicU32,
}

#[derive(Clone, Copy)]
struct Lock<'a> {
    runtime: &'a Runtime,
    counters: &'a Counters,
    /// Nonzero, and the same on every PE.
    name: u64,
}

impl Lock<'_> {
    /// Each ticket has its own bed, so that a release wakes only the next in line.
    fn bed(&self, ticket: u32) -> &'static Bed {
        let beds = &self.runtime.arena.root().lock_beds;
        &beds[(self.name / 8 + u64::from(ticket)) as usize % beds.len()]
    }

    /// Where a PE notes that it holds this lock. A clash only makes a message less exact.
    fn note<'s>(&self, seat: &'s farside_sys::board::Seat) -> &'s AtomicU64 {
        &seat.locks[(self.name / 8) as usize % seat.locks.len()]
    }

    fn set_held(&self, held: bool) {
        self.note(self.runtime.process.seat())
            .store(if held { self.name } else { 0 }, Relaxed);
    }

    fn holder(&self) -> Option<u32> {
        let seats = self.runtime.process.node.seats();
        seats
            .iter()
            .find(|seat| self.note(seat).load(Relaxed) == self.name)
            .map(|seat| seat.pe.load(Relaxed))
    }
}

struct Turn<'a> {
    lock: Lock<'a>,
    ticket: u32,
}

impl Condition for Turn<'_> {
    #[inline(always)]
    fn is_met(&mut self) -> bool {
        self.lock.counters.serving.load(Acquire) == self.ticket
    }

    fn blocker(&self) -> Blocker {
        Blocker::Lock {
            holder: self.lock.holder(),
        }
    }

    fn bed(&self) -> Option<&'static Bed> {
        Some(self.lock.bed(self.ticket))
    }
}

/// Takes the lock if nobody holds it or queues for it.
struct Attempt<'a>(Lock<'a>);

impl Condition for Attempt<'_> {
    fn is_met(&mut self) -> bool {
        let Counters { serving, next } = self.0.counters;
        let ticket = serving.load(Acquire);
        next.load(Relaxed) == ticket
            && next
                .compare_exchange(ticket, ticket.wrapping_add(1), Acquire, Relaxed)
                .is_ok()
    }

    fn blocker(&self) -> Blocker {
        Blocker::Lock {
            holder: self.0.holder(),
        }
    }
}

impl Runtime {
    #[inline(always)]
    fn lock_at(&self, address: usize) -> Result<Lock<'_>> {
        let place =
            self.space
                .locate_word("lock", address, size_of::<Counters>(), Access::Write)?;
        // Spreading the homes spreads the traffic of an array of locks.
        let home = (place.offset / size_of::<Counters>()) as u32 % self.n_pes();
        // SAFETY: the place is checked, and the standard keeps programs away from a lock in use.
        let counters = unsafe { &*self.space.view(place, home).cast::<Counters>() };
        Ok(Lock {
            runtime: self,
            counters,
            name: place.encode() | 1,
        })
    }

    pub fn set_lock(&self, address: usize) -> Result<()> {
        let lock = self.lock_at(address)?;
        let ticket = lock.counters.next.fetch_add(1, Relaxed);
        self.waiter.wait(&mut Turn { lock, ticket })?;
        lock.set_held(true);
        Ok(())
    }

    /// Takes the lock if it is free, and says whether it did.
    pub fn try_lock(&self, address: usize) -> Result<bool> {
        let lock = self.lock_at(address)?;
        let taken = self.waiter.poll(&mut Attempt(lock))?;
        if taken {
            lock.set_held(true);
        }
        Ok(taken)
    }

    /// Completes this PE's operations, and passes the lock on.
    pub fn clear_lock(&self, address: usize) -> Result<()> {
        let lock = self.lock_at(address)?;
        let (ticket, next) = (
            lock.counters.serving.load(Relaxed),
            lock.counters.next.load(Relaxed),
        );
        if ticket == next {
            return Error::argument(format!("the lock ({address:#x}) is not held"));
        }
        lock.set_held(false);
        let successor = ticket.wrapping_add(1);
        lock.counters.serving.store(successor, Release);
        lock.bed(successor).wake();
        // On crowded CPUs every hand-over costs a context switch for as long as there is a queue.
        // Stepping aside before taking another ticket lets the queue drain.
        if successor != next {
            self.waiter.step_aside();
        }
        Ok(())
    }
}
