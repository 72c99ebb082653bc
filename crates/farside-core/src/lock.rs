//! Locks that are granted first come, first served.
//!
//! A lock is a ticket counter and a "now serving" counter, in the two halves of one PE's copy of
//! the lock variable.

use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::observe::observed;

use crate::lockfree::tickets::Counters;
use crate::runtime::Runtime;
use crate::space::{Access, Place};
use crate::team::Team;
use crate::wait::{Bed, Blocker, Condition};
use crate::{link, recovery};

mod list;
mod teams;

use list::Listing;

#[derive(Clone, Copy)]
struct Lock<'a> {
    runtime: &'a Runtime,
    counters: &'a Counters,
    team: &'a Team,
    place: Place,
    /// The PE in whose memory the counters are.
    home: u32,
}

impl Lock<'_> {
    /// Each ticket has its own bed, so that a release wakes only the next in line.
    fn bed(&self, ticket: u32) -> &'static Bed {
        let beds = &self.runtime.arena.root().lock_beds;
        &beds[(self.place.offset / 8 + ticket as usize) % beds.len()]
    }

    /// Returns false if the lock is free.
    #[inline(always)]
    fn release(&self) -> bool {
        let Some((successor, is_awaited)) = self.counters.pass_on() else {
            return false;
        };
        self.bed(successor).wake();
        if is_awaited {
            // The successor may be on another node, and waiting for the network to notice.
            link::current().inspect(|link| _ = link.network.progress());
            // On crowded CPUs every hand-over costs a context switch for as long as there is a queue.
            // Stepping aside before taking another ticket lets the queue drain.
            self.runtime.waiter.step_aside();
        }
        true
    }

    /// Says whether the network has released the lock, behind this PE's writes to the next holder.
    #[inline(always)]
    fn hand_over(&self) -> bool {
        link::current().is_some_and(|link| {
            self.home == self.runtime.process.pe
                && self.counters.is_awaited()
                && link.network.hand_over(link.address(self.place))
        })
    }

    fn holder(&self) -> Option<u32> {
        self.runtime.holder_of(self.place, self.team)
    }
}

struct Turn<'a> {
    lock: Lock<'a>,
    ticket: u32,
}

impl Condition for Turn<'_> {
    #[inline(always)]
    fn is_met(&mut self) -> bool {
        self.lock.counters.is_serving(self.ticket)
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
        self.0.counters.try_take()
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
    Afar(u32),
}

impl Runtime {
    #[inline(always)]
    fn locate_lock(&self, address: usize) -> Result<Place> {
        crate::tags::refuse_one_sided()?;
        self.space
            .locate_word("lock", address, size_of::<Counters>(), Access::Write)
    }

    #[inline(always)]
    fn home_of<'a>(&'a self, team: &'a Team, place: Place) -> Home<'a> {
        // Spreading the homes spreads the traffic of an array of locks.
        let home = team.pe((place.offset / size_of::<Counters>()) as u32 % team.size());
        match self.space.mapped(place, home) {
            Some(counters) => Home::Here(Lock {
                runtime: self,
                team,
                // SAFETY: the place is checked, and the standard keeps programs away from a lock in use.
                counters: unsafe { &*counters.cast::<Counters>() },
                place,
                home,
            }),
            None => Home::Afar(home),
        }
    }

    /// Whether a call on a lock has nothing to do but to succeed.
    #[inline(always)]
    fn is_excused(&self) -> Result<bool> {
        match recovery::is_troubled() {
            true if self.is_catching_up() => Ok(true),
            true if recovery::is_broken() => Err(Error::Crashed.into()),
            _ => Ok(false),
        }
    }

    pub fn set_lock(&self, address: usize) -> Result<()> {
        self.set_lock_in(self.world(), address)
    }

    #[inline(always)]
    fn set_lock_in(&self, team: &Team, address: usize) -> Result<()> {
        observed!(
            Event::Lock {
                lock: address,
                blocks: true
            },
            self.set_lock_in(team, address)
        );
        let place = self.locate_lock(address)?;
        if self.is_excused()? {
            return Ok(());
        }
        let listing = Listing::new(self.process.seat(), place);
        match self.home_of(team, place) {
            Home::Here(lock) => {
                let ticket = lock.counters.take_ticket();
                self.waiter.wait(&mut Turn { lock, ticket })?;
            }
            Home::Afar(home) => self.set_lock_afar(place, home)?,
        }
        listing.hold();
        Ok(())
    }

    /// Takes the lock if it is free, and says whether it did.
    pub fn try_lock(&self, address: usize) -> Result<bool> {
        self.try_lock_in(self.world(), address)
    }

    #[inline(always)]
    fn try_lock_in(&self, team: &Team, address: usize) -> Result<bool> {
        observed!(
            Event::Lock {
                lock: address,
                blocks: false
            },
            self.try_lock_in(team, address)
        );
        let place = self.locate_lock(address)?;
        if self.is_excused()? {
            return Ok(true);
        }
        let listing = Listing::new(self.process.seat(), place);
        let taken = self.attempt_lock(team, place)?;
        if taken {
            listing.hold();
        } else {
            listing.remove();
        }
        Ok(taken)
    }

    fn attempt_lock(&self, team: &Team, place: Place) -> Result<bool> {
        match self.home_of(team, place) {
            Home::Here(lock) => self.waiter.poll(&mut Attempt(lock)),
            Home::Afar(home) => self.try_lock_afar(place, home),
        }
    }

    /// Completes this PE's operations, and passes the lock on.
    pub fn clear_lock(&self, address: usize) -> Result<()> {
        self.clear_lock_in(self.world(), address)
    }

    #[inline(always)]
    fn clear_lock_in(&self, team: &Team, address: usize) -> Result<()> {
        observed!(
            Event::Unlock { lock: address },
            self.clear_lock_in(team, address)
        );
        if self.release_lock(team, self.locate_lock(address)?)? || self.is_excused()? {
            return Ok(());
        }
        Error::argument(format!("the lock ({address:#x}) is not held by this PE"))
    }

    /// Says whether this PE held it.
    #[inline(always)]
    fn release_lock(&self, team: &Team, place: Place) -> Result<bool> {
        let Some(listing) = Listing::of_held(self.process.seat(), place) else {
            return Ok(false);
        };
        listing.let_go();
        let was_held = match self.home_of(team, place) {
            Home::Here(lock) if !listing.is_certain() && lock.holder().is_some() => false,
            Home::Here(lock) if lock.hand_over() => self.quiet_network().map(|()| true)?,
            Home::Here(lock) => self.quiet_network().map(|()| lock.release())?,
            Home::Afar(home) => self.clear_lock_afar(place, home)?,
        };
        if was_held {
            listing.remove();
        }
        Ok(was_held)
    }

    #[inline(never)]
    fn set_lock_afar(&self, place: Place, home: u32) -> Result<()> {
        let (link, blocker) = (crate::link::required()?, |_| Blocker::Lock { holder: None });
        link.call_awaiting(&self.waiter, blocker, |network, wait| {
            network.acquire(home as usize, link.address(place), wait)
        })?;
        locked(&self.locks_afar).push(place);
        Ok(())
    }

    #[inline(never)]
    fn try_lock_afar(&self, place: Place, home: u32) -> Result<bool> {
        let link = crate::link::required()?;
        let taken = link.call(&self.waiter, |network, wait| {
            network.try_acquire(home as usize, link.address(place), wait)
        })?;
        locked(&self.locks_afar).extend(taken.then_some(place));
        Ok(taken)
    }

    #[inline(never)]
    fn clear_lock_afar(&self, place: Place, home: u32) -> Result<bool> {
        let mut locks = locked(&self.locks_afar);
        let Some(index) = locks.iter().position(|&held| held == place) else {
            return Ok(false);
        };
        locks.swap_remove(index);
        drop(locks);
        // This completes the earlier operations too.
        self.afar(place, home, |network, at, wait| {
            network.release(home as usize, at, wait)
        })?;
        Ok(true)
    }
}
