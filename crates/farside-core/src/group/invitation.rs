//! How the members of a new team on a node find its mailbox, with no help from other PEs.
//!
//! Each PE has a desk in the arena. The first member allocates the mailbox and leaves an invitation
//! on its desk, which the last guest to accept clears. Guests accept before they arrive in the
//! mailbox, so once they have met there, nothing is left that a later creation could mistake.

use crate::arena::Block;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::mailbox::{Header, Mailbox};
use crate::runtime::Runtime;
use crate::wait::{Bed, Blocker, Condition};
use farside_proto::members::Members;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// The teams that the threads of one PE may be founding at once.
const INVITATIONS: usize = 128;
const FREE: u64 = 0;
const BEING_WRITTEN: u64 = 1;
/// Starts a desk's key in the directory, where an active set has two PEs.
const DESK: u64 = u64::MAX;

#[repr(C)]
struct Invitation {
    key: AtomicU64,
    mailbox: AtomicU64,
    guests: AtomicU32,
}

/// Takes the place of a one-member mailbox's slots.
#[repr(C)]
struct Desk {
    header: Header,
    bed: Bed,
    /// No invitation from here on has ever been used.
    used: AtomicU32,
    invitations: [Invitation; INVITATIONS],
}

struct Invited {
    host: u32,
    desk: &'static Desk,
    key: u64,
    mailbox: u64,
}

impl Condition for Invited {
    fn is_met(&mut self) -> bool {
        let used = &self.desk.invitations[..self.desk.used.load(Relaxed) as usize];
        let Some(invitation) = used.iter().find(|one| one.key.load(Acquire) == self.key) else {
            return false;
        };
        self.mailbox = invitation.mailbox.load(Relaxed);
        if invitation.guests.fetch_sub(1, AcqRel) == 1 {
            invitation.key.store(FREE, Release);
        }
        true
    }

    fn blocker(&self) -> Blocker {
        Blocker::Member(self.host)
    }

    fn bed(&self) -> Option<&'static Bed> {
        Some(&self.desk.bed)
    }
}

/// The keys of the teams that this PE's threads are founding.
static IN_PROGRESS: Mutex<Vec<u64>> = Mutex::new(Vec::new());

/// Keeps the PE's other threads from founding a team with this key.
pub(super) struct Turn(u64);

impl Drop for Turn {
    fn drop(&mut self) {
        locked(&IN_PROGRESS).retain(|&key| key != self.0);
    }
}

struct Queued {
    key: u64,
    pe: u32,
}

impl Condition for Queued {
    fn is_met(&mut self) -> bool {
        let mut keys = locked(&IN_PROGRESS);
        let is_free = !keys.contains(&self.key);
        keys.extend(is_free.then_some(self.key));
        is_free
    }

    fn blocker(&self) -> Blocker {
        Blocker::Member(self.pe)
    }
}

impl Runtime {
    pub(super) fn take_turn(&self, key: u64) -> Result<Turn> {
        let pe = self.identity();
        self.waiter.wait(&mut Queued { key, pe })?;
        Ok(Turn(key))
    }

    /// Gives all of `neighbours` the same new mailbox, in which they must then meet.
    pub(super) fn invite(&self, key: u64, neighbours: &Members) -> Result<Block> {
        let host = neighbours.pe(0);
        if host != self.identity() {
            let mut invited = Invited {
                host,
                desk: self.desk_of(host)?,
                key,
                mailbox: 0,
            };
            self.waiter.wait(&mut invited)?;
            return self.arena.block(invited.mailbox);
        }
        let block = self.arena.allocate(Mailbox::bytes_for(neighbours.size()))?;
        if neighbours.size() > 1 {
            let desk = self.desk_of(host)?;
            let claim = |one: &Invitation| {
                let claimed = one
                    .key
                    .compare_exchange(FREE, BEING_WRITTEN, Acquire, Relaxed);
                claimed.is_ok()
            };
            let Some(index) = desk.invitations.iter().position(claim) else {
                return Error::argument(format!(
                    "more than {INVITATIONS} threads of this PE are creating groups at once"
                ));
            };
            let invitation = &desk.invitations[index];
            invitation.mailbox.store(block.offset, Relaxed);
            invitation.guests.store(neighbours.size() - 1, Relaxed);
            desk.used.fetch_max(index as u32 + 1, Relaxed);
            invitation.key.store(key, Release);
            desk.bed.wake();
        }
        Ok(block)
    }

    fn desk_of(&self, pe: u32) -> Result<&'static Desk> {
        assert!(size_of::<Desk>() <= Mailbox::bytes_for(1));
        let block = self.rendezvous([DESK, pe.into(), 0], 1)?;
        // SAFETY: the block is large enough and stays mapped for the call, and a desk is atomics that
        // start as zeros.
        Ok(unsafe { &*(block.address as *const Desk) })
    }
}
