//! Locks that are granted first come, first served.
//!
//! A lock is a ticket counter and a "now serving" counter, in the two halves of one PE's copy of
//! the lock variable.

use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::link;
use crate::runtime::Runtime;
use crate::space::{Access, Place};
use crate::wait::{Bed, Blocker, Condition};
use farside_sys::word::Operation;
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

    /// Returns false if the lock is free, or known to be another PE's.
    #[inline(always)]
    fn release(&self) -> bool {
        let (ticket, next) = (
            self.counters.serving.load(Relaxed),
            self.counters.next.load(Relaxed),
        );
        let is_noted = self.note(self.runtime.process.seat()).load(Relaxed) == self.name;
        if ticket == next || !is_noted && self.holder().is_some() {
            return false;
        }
        self.set_held(false);
        let successor = ticket.wrapping_add(1);
        self.counters.serving.store(successor, Release);
        self.bed(successor).wake();
        if successor != next {
            // The successor may be on another node, and waiting for the network to notice.
            link::current().inspect(|link| _ = link.network.progress());
            // On crowded CPUs every hand-over costs a context switch for as long as there is a queue.
            // Stepping aside before taking another ticket lets the queue drain.
            self.runtime.waiter.step_aside();
        }
        true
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
        // A release from another node wakes no bed.
        link::current()
            .is_none()
            .then(|| self.lock.bed(self.ticket))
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

/// Where a lock's counters are.
enum Home<'a> {
    Here(Lock<'a>),
    Afar(Place, u32),
}

impl Runtime {
    #[inline(always)]
    fn lock_at(&self, address: usize) -> Result<Home<'_>> {
        let place =
            self.space
                .locate_word("lock", address, size_of::<Counters>(), Access::Write)?;
        // Spreading the homes spreads the traffic of an array of locks.
        let home = (place.offset / size_of::<Counters>()) as u32 % self.n_pes();
        let Some(counters) = self.space.view(place, home) else {
            return Ok(Home::Afar(place, home));
        };
        // SAFETY: the place is checked, and the standard keeps programs away from a lock in use.
        let counters = unsafe { &*counters.cast::<Counters>() };
        Ok(Home::Here(Lock {
            runtime: self,
            counters,
            name: place.encode() | 1,
        }))
    }

    pub fn set_lock(&self, address: usize) -> Result<()> {
        match self.lock_at(address)? {
            Home::Here(lock) => {
                let ticket = lock.counters.next.fetch_add(1, Relaxed);
                self.waiter.wait(&mut Turn { lock, ticket })?;
                lock.set_held(true);
                Ok(())
            }
            Home::Afar(place, home) => self.set_lock_afar(place, home),
        }
    }

    /// Takes the lock if it is free, and says whether it did.
    pub fn try_lock(&self, address: usize) -> Result<bool> {
        match self.lock_at(address)? {
            Home::Here(lock) => {
                let taken = self.waiter.poll(&mut Attempt(lock))?;
                if taken {
                    lock.set_held(true);
                }
                Ok(taken)
            }
            Home::Afar(place, home) => self.try_lock_afar(place, home),
        }
    }

    /// Completes this PE's operations, and passes the lock on.
    pub fn clear_lock(&self, address: usize) -> Result<()> {
        let was_held = match self.lock_at(address)? {
            Home::Here(lock) => self.quiet_network().map(|()| lock.release())?,
            Home::Afar(place, home) => self.clear_lock_afar(place, home)?,
        };
        if was_held {
            Ok(())
        } else {
            Error::argument(format!("the lock ({address:#x}) is not held by this PE"))
        }
    }

    #[inline(never)]
    fn set_lock_afar(&self, place: Place, home: u32) -> Result<()> {
        let (link, blocker) = (self.link()?, |_| Blocker::Lock { holder: None });
        link.call_awaiting(&self.waiter, blocker, |network, wait| {
            network.acquire(home as usize, link.address(place), wait)
        })?;
        locked(&link.locks).push(place);
        Ok(())
    }

    #[inline(never)]
    fn try_lock_afar(&self, place: Place, home: u32) -> Result<bool> {
        let apply =
            |operation| self.fetch_atomic_afar(operation, place, size_of::<Counters>(), home);
        let expected = apply(Operation::Fetch)?;
        let is_free = expected >> 32 == expected & u64::from(u32::MAX);
        let taken = is_free
            && apply(Operation::CompareSwap {
                expected,
                value: expected.wrapping_add(1 << 32),
            })? == expected;
        if taken {
            locked(&self.link()?.locks).push(place);
        }
        Ok(taken)
    }

    #[inline(never)]
    fn clear_lock_afar(&self, place: Place, home: u32) -> Result<bool> {
        let link = self.link()?;
        let mut locks = locked(&link.locks);
        let Some(index) = locks.iter().position(|&held| held == place) else {
            return Ok(false);
        };
        locks.swap_remove(index);
        drop(locks);
        // This completes the earlier operations too.
        link.call(&self.waiter, |network, wait| {
            network.release(home as usize, link.address(place), wait)
        })?;
        Ok(true)
    }
}
