//! The locks that a PE holds or queues for. They are listed on its seat, for messages, and so that
//! a repair can reset those that its death has left unusable.

use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::link;
use crate::recovery::{self, Fate};
use crate::runtime::Runtime;
use crate::space::{Access, Place};
use crate::team::Team;
use farside_sys::board::Seat;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

/// These go in the low bits of an encoded place, which its alignment leaves free.
const QUEUED: u64 = 1;
const HELD: u64 = 3;

/// All of a seat's entries, starting at the likeliest for `place`.
#[inline(always)]
fn entries(seat: &Seat, place: Place) -> impl Iterator<Item = &AtomicU64> {
    let len = seat.locks.len();
    (0..len).map(move |probe| &seat.locks[(place.offset / 8 + probe) % len])
}

#[inline(always)]
fn held_entry(seat: &Seat, place: Place) -> Option<&AtomicU64> {
    entries(seat, place).find(|entry| entry.load(Relaxed) == place.encode() | HELD)
}

/// One request for a lock, from before its ticket is taken until after its release.
pub(super) struct Listing<'a> {
    seat: &'a Seat,
    entry: Option<&'a AtomicU64>,
}

impl<'a> Listing<'a> {
    #[inline(always)]
    pub fn new(seat: &'a Seat, place: Place) -> Self {
        let claim = |entry: &&AtomicU64| {
            entry
                .compare_exchange(0, place.encode() | QUEUED, Relaxed, Relaxed)
                .is_ok()
        };
        let entry = entries(seat, place).find(claim);
        if entry.is_none() {
            seat.unlisted_locks.fetch_add(1, Relaxed);
        }
        Self { seat, entry }
    }

    /// `None` if this PE is sure not to hold the lock.
    #[inline(always)]
    pub fn of_held(seat: &'a Seat, place: Place) -> Option<Self> {
        let entry = held_entry(seat, place);
        (entry.is_some() || seat.unlisted_locks.load(Relaxed) > 0).then_some(Self { seat, entry })
    }

    pub fn is_certain(&self) -> bool {
        self.entry.is_some()
    }

    #[inline(always)]
    pub fn hold(self) {
        self.entry
            .inspect(|entry| entry.store(entry.load(Relaxed) | HELD, Relaxed));
    }

    /// For the time of the release, in which the next holder may already have the lock.
    #[inline(always)]
    pub fn let_go(&self) {
        self.entry
            .inspect(|entry| entry.store(entry.load(Relaxed) & !HELD | QUEUED, Relaxed));
    }

    #[inline(always)]
    pub fn remove(self) {
        match self.entry {
            Some(entry) => entry.store(0, Release),
            None => _ = self.seat.unlisted_locks.fetch_sub(1, Release),
        }
    }
}

impl Runtime {
    /// The team's PE on this node that holds the lock, if one is known to.
    pub(super) fn holder_of(&self, place: Place, team: &Team) -> Option<u32> {
        let holders = self
            .members_seats()
            .filter(|seat| held_entry(seat, place).is_some());
        holders
            .map(|seat| seat.pe.load(Relaxed))
            .find(|&pe| team.number_of(pe).is_some())
    }

    fn members_seats(&self) -> impl Iterator<Item = &Seat> {
        let seats = self.process.node.seats().iter();
        seats.filter(|seat| recovery::fate(seat.pe.load(Relaxed)) != Fate::Gone)
    }

    /// The encoded places of all locks that may have tickets out in this PE's memory.
    pub(crate) fn locks_in_use(&self) -> Vec<u64> {
        let listed = self
            .members_seats()
            .flat_map(|seat| &seat.locks)
            .map(|entry| entry.load(Relaxed));
        let mut locks: Vec<u64> = listed
            .filter(|&entry| entry != 0)
            .map(|entry| entry & !HELD)
            .collect();
        if let Some(link) = link::current() {
            let addresses = link.network.locks_in_use().into_iter();
            locks.extend(addresses.map(|address| link.place(address).encode()));
        }
        locks
    }

    /// While no PE uses any: makes this PE's copies of `locks` free, or those of all in use.
    pub(crate) fn reset_locks(&self, locks: Option<Vec<u64>>) -> Result<()> {
        if let Some(seat) = self
            .members_seats()
            .find(|seat| seat.unlisted_locks.load(Relaxed) > 0)
        {
            return Error::argument(format!(
                "the job can't recover: PE {} has had more than {} locks at once",
                seat.pe.load(Relaxed),
                seat.locks.len()
            ));
        }
        for lock in locks.unwrap_or_else(|| self.locks_in_use()) {
            let word = self.space.own(Place::decode(lock));
            // A block may have been freed with a lock in it held.
            if self
                .space
                .locate("lock", word as usize, 8, Access::Write)
                .is_ok()
            {
                // SAFETY: the word is checked, and was aligned when it was listed.
                unsafe { AtomicU64::from_ptr(word.cast()) }.store(0, Release);
            }
        }
        Ok(())
    }

    /// At the start of an era. A replacement holds none of the locks that it finds listed.
    pub(crate) fn forget_locks_not_held(&self, is_newcomer: bool) {
        for entry in &self.process.seat().locks {
            if is_newcomer || entry.load(Relaxed) & HELD != HELD {
                entry.store(0, Relaxed);
            }
        }
    }

    fn held_locks(&self) -> impl Iterator<Item = Place> {
        let entries = self
            .process
            .seat()
            .locks
            .iter()
            .map(|entry| entry.load(Relaxed));
        entries
            .filter(|entry| entry & HELD == HELD)
            .map(|entry| Place::decode(entry & !HELD))
    }

    /// After a reset, takes the locks that this PE held before it.
    pub(crate) fn retake_locks(&self) -> Result<()> {
        locked(&self.locks_afar).clear();
        for place in self.held_locks() {
            match self.attempt_lock(self.team_of_lock(place), place) {
                // The next repair takes it.
                Err(error) if matches!(*error, Error::Crashed) => {}
                outcome => _ = outcome?,
            }
        }
        Ok(())
    }

    pub(crate) fn release_held_locks(&self) -> Result<()> {
        let released = self
            .held_locks()
            .try_for_each(|place| self.release_lock(self.team_of_lock(place), place).map(drop));
        self.forget_team_locks();
        released
    }
}
