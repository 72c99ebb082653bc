//! Handles for operations that the network has yet to complete.
//!
//! The network confirms all operations so far at once. Those confirmations are numbered, and a handle
//! is the number of the first that covers its operation. So a handle takes no memory.

use super::Gasnet;
use crate::active;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::link;
use farside_net::Milestone;
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

/// C's `gasnet_handle_t`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Pending(pub u64);

impl Pending {
    pub const NONE: Self = Self(0);
}

#[derive(Default)]
pub(super) struct Completions {
    asked: AtomicU64,
    confirmed: AtomicU64,
    /// The confirmation that a test has asked for, with its number and era.
    open: Mutex<Option<(Milestone, u64, u32)>>,
}

/// Which of a thread's implicit-handle operations are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Implicit {
    Puts,
    Gets,
    All,
}

struct Implicits {
    puts: Cell<Pending>,
    gets: Cell<Pending>,
    /// The open access region, and its era. A crash may take a thread out of one for good.
    region: Cell<Option<(Pending, u32)>>,
}

thread_local! {
    static IMPLICITS: Implicits = const {
        Implicits { puts: Cell::new(Pending::NONE), gets: Cell::new(Pending::NONE), region: Cell::new(None) }
    };
}

impl Gasnet {
    #[inline]
    fn region(&self, all: &Implicits) -> Option<Pending> {
        let (pending, era) = all.region.get()?;
        (era == self.runtime.era()).then_some(pending)
    }

    /// Adds an operation to the thread's access region, or to its implicit handle of this kind.
    #[inline]
    pub fn add_implicit(&self, kind: Implicit, pending: Pending) {
        if pending != Pending::NONE {
            IMPLICITS.with(|all| match (self.region(all), kind) {
                (Some(_), _) => all.region.set(Some((pending, self.runtime.era()))),
                (None, Implicit::Gets) => all.gets.set(pending),
                (None, _) => all.puts.set(pending),
            });
        }
    }

    #[inline]
    pub fn implicit(&self, kind: Implicit) -> Result<Pending> {
        IMPLICITS.with(|all| match (self.region(all), kind) {
            (Some(_), _) => {
                Error::argument("implicit handles must not be synchronized inside an access region")
            }
            (None, Implicit::Puts) => Ok(all.puts.get()),
            (None, Implicit::Gets) => Ok(all.gets.get()),
            (None, Implicit::All) => Ok(all.puts.get().max(all.gets.get())),
        })
    }

    pub fn begin_region(&self) -> Result<()> {
        if IMPLICITS.with(|all| self.region(all)).is_some() {
            return Error::argument("access regions must not be nested");
        }
        IMPLICITS.with(|all| all.region.set(Some((Pending::NONE, self.runtime.era()))));
        Ok(())
    }

    pub fn end_region(&self) -> Result<Pending> {
        match IMPLICITS.with(|all| all.region.take()) {
            Some((pending, _)) => Ok(pending),
            None => Error::argument("this thread is in no access region"),
        }
    }

    /// The handle of an operation that has just been started.
    #[inline(always)]
    pub(super) fn pending(&self, is_open: bool) -> Pending {
        match is_open {
            true => Pending(self.completions.asked.load(Acquire) + 1),
            false => Pending::NONE,
        }
    }

    #[inline]
    pub fn is_complete(&self, pending: Pending) -> Result<bool> {
        if pending.0 > self.completions.asked.load(Acquire) + 1 {
            return Error::argument(format!("{:#x} is not a handle", pending.0));
        }
        Ok(pending.0 <= self.completions.confirmed.load(Acquire))
    }

    #[inline]
    pub fn wait(&self, pending: Pending) -> Result<()> {
        active::check_free("wait")?;
        fence(SeqCst);
        if !self.is_complete(pending)? {
            let number = self.completions.asked.fetch_add(1, AcqRel) + 1;
            self.runtime.quiet_network()?;
            self.completions.confirmed.fetch_max(number, AcqRel);
        }
        Ok(())
    }

    /// Polls, and asks for a confirmation of `pending` unless one is on its way.
    pub fn test(&self, pending: Pending) -> Result<bool> {
        self.poll()?;
        fence(SeqCst);
        let Completions {
            asked,
            confirmed,
            open,
        } = &self.completions;
        let (link, era) = (link::current(), self.runtime.era());
        while !self.is_complete(pending)? {
            let Some(link) = link else {
                return self.wait(pending).map(|()| true);
            };
            let mut open = locked(open);
            open.take_if(|(_, _, its_era)| *its_era != era);
            let outcome = match &*open {
                Some((milestone, number, _)) => link
                    .network
                    .has_passed(milestone)
                    .map(|has| has.then_some(*number)),
                None => {
                    let number = asked.fetch_add(1, AcqRel) + 1;
                    match link.network.milestone(None) {
                        Ok(milestone) => {
                            *open = Some((milestone, number, era));
                            continue;
                        }
                        Err(error) => Err(error),
                    }
                }
            };
            match outcome.map_err(|error| link.explain(error)) {
                Ok(Some(number)) => _ = confirmed.fetch_max(number, AcqRel),
                Err(error) if !error.is_death() => return Err(error),
                // The next look leaves a dead PE out.
                _ => return Ok(false),
            }
            *open = None;
        }
        Ok(true)
    }
}
