//! The one way in which the members of a team on a node meet.
//!
//! In each round, every member stamps its own slot and then reads all the others. A slot holds
//! what the member called, so a mismatch is found and never paired, and a payload, so that small
//! data arrives in the same cache line as the flag. Rounds alternate between two sets of slots:
//! nobody can be two rounds ahead, so nothing is ever cleared or acknowledged.

use crate::arena::{Arena, Block};
use crate::error::{Error, Result};
use crate::lockfree::chain::Entry;
use crate::lockfree::slot::Slot;

use crate::recovery;
use crate::wait::{Bed, Blocker, Condition, Waiter};
use farside_proto::members::Members;
use farside_sys::cpu;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

mod call;
mod echo;
mod frontier;
mod survivors;

use frontier::Frontier;

pub use call::Mismatch;
pub(crate) use call::{Call, Kind};
pub(crate) use echo::Echo;

const LARGEST_SLOT: usize = 2048 + 128;

#[repr(C, align(128))]
pub(crate) struct Header {
    /// One for each set of slots, so that leaving a round wakes nobody in the next.
    beds: [Bed; 2],
    frontier: Frontier,
    departures: AtomicU32,
    /// For a mailbox in the node's directory.
    pub entry: Entry,
}

/// One member's handle on a team's shared slots.
pub(crate) struct Mailbox {
    block: Block,
    era: u32,
    members: Members,
    size: u32,
    rank: u32,
    slot_size: usize,
    round: AtomicU32,
    /// The bytes of the latest payload in each of this member's slots, if known. Only a hint.
    filled: [AtomicU32; 2],
    /// Catches most cases of two threads in collectives on one team.
    busy: AtomicBool,
}

impl Mailbox {
    pub fn new(block: Block, rank: u32, members: Members) -> Self {
        let size = members.size();
        Self {
            block,
            era: recovery::current_era(),
            members,
            size,
            rank,
            slot_size: Self::slot_size(size),
            round: 0.into(),
            filled: Default::default(),
            busy: false.into(),
        }
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    /// This PE's position among the members on this node.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    pub fn pe(&self, rank: u32) -> u32 {
        self.members.pe(rank)
    }

    pub fn rank_of(&self, pe: u32) -> Option<u32> {
        self.members.rank_of(pe)
    }

    /// Everyone reads every payload, so larger teams carry less. Even the smallest slot has a pair
    /// of cache lines to itself, since processors fetch them in pairs.
    fn slot_size(size: u32) -> usize {
        match size {
            0..=8 => LARGEST_SLOT,
            9..=32 => 512 + 128,
            _ => 128,
        }
    }

    pub fn bytes_for(size: u32) -> usize {
        size_of::<Header>() + 2 * size as usize * Self::slot_size(size)
    }

    /// Enough for any team of at most this size, though smaller ones have larger slots.
    pub fn bytes_for_up_to(size: u32) -> usize {
        (1..=size).map(Self::bytes_for).fold(0, usize::max)
    }

    /// The most bytes that travel with a flag.
    pub fn capacity(&self) -> usize {
        self.slot_size - size_of::<Slot>()
    }

    pub fn capacity_for(size: u32) -> usize {
        Self::slot_size(size) - size_of::<Slot>()
    }

    pub fn header_of(block: &Block) -> &'static Header {
        // SAFETY: a window stays mapped while a block or a call uses it, and a header is atomics that
        // start as zeros.
        unsafe { &*(block.address as *const Header) }
    }

    fn header(&self) -> &'static Header {
        Self::header_of(&self.block)
    }

    #[inline(always)]
    fn bed(&self, round: u32) -> &'static Bed {
        &self.header().beds[round as usize & 1]
    }

    #[inline(always)]
    fn slot_address(&self, round: u32, rank: u32) -> usize {
        let index = Slot::index(round, rank, self.size);
        self.block.address + size_of::<Header>() + index * self.slot_size
    }

    #[inline(always)]
    fn slot(&self, round: u32, rank: u32) -> &Slot {
        // SAFETY: the block has two slots for each rank, which are atomics too.
        unsafe { &*(self.slot_address(round, rank) as *const Slot) }
    }

    /// Starts to take back the cache lines that the others last read of this member's slot for
    /// `round`. They have all left that earlier round once the one before `round` is complete.
    #[inline(always)]
    fn reclaim_slot(&self, round: u32) {
        let (slot, filled) = (
            self.slot_address(round, self.rank),
            &self.filled[round as usize & 1],
        );
        cpu::claim_line(slot);
        let end = size_of::<Slot>() + filled.load(Relaxed) as usize;
        if end > cpu::LINE {
            filled.store(0, Relaxed);
            (cpu::LINE..end)
                .step_by(cpu::LINE)
                .for_each(|at| cpu::claim_line(slot + at));
        }
    }

    /// Gives the mailbox up. Its first member allocated it, and reuses it once all have left.
    pub fn leave(&self, arena: &Arena) {
        // One in the directory stays there until the era ends.
        // Under local recovery a replacement would leave a second time.
        if self.header().entry.key() != [0; 3] || crate::tags::is_logging() {
            return;
        }
        let departures = &self.header().departures;
        if self.rank == 0 {
            arena.retire(
                self.block.clone(),
                Self::bytes_for(self.size),
                departures,
                self.size,
            );
        }
        departures.fetch_add(1, Release);
    }

    /// Gives back a mailbox that no other member has heard of.
    pub fn discard(block: Block, size: u32, arena: &Arena) {
        let departures = &Self::header_of(&block).departures;
        arena.retire(block, Self::bytes_for(size), departures, 0);
    }
}

/// A round at which this member has arrived.
#[must_use]
pub(crate) struct Round<'a> {
    waiter: &'a Waiter,
    mailbox: &'a Mailbox,
    number: u32,
    call: Call,
    /// Members before this rank have arrived.
    next: u32,
}

/// A round at which every member has arrived. Its payloads last until this member's next round.
#[derive(Clone, Copy)]
pub(crate) struct Meeting<'a> {
    mailbox: &'a Mailbox,
    number: u32,
}

impl Waiter {
    /// Arrives at the team's next round, with no payload.
    #[inline(always)]
    pub(crate) fn arrive<'a>(&'a self, mailbox: &'a Mailbox, call: Call) -> Result<Round<'a>> {
        self.arrive_with(mailbox, call, |_| {})
    }

    /// Arrives after `fill` has written a payload, of at most the mailbox's capacity.
    #[inline(always)]
    pub(crate) fn arrive_with<'a>(
        &'a self,
        mailbox: &'a Mailbox,
        call: Call,
        fill: impl FnOnce(*mut u8),
    ) -> Result<Round<'a>> {
        // A PE that had given up a round and went on would overwrite what others are reading.
        if recovery::is_broken() {
            return Err(Error::Crashed.into());
        }
        if mailbox.busy.load(Relaxed) {
            return Error::argument(
                "another thread of this PE is in a collective on the same team",
            );
        }
        mailbox.busy.store(true, Relaxed);
        let number = mailbox.round.load(Relaxed).wrapping_add(1);
        mailbox.round.store(number, Relaxed);
        fill((mailbox.slot_address(number, mailbox.rank) + size_of::<Slot>()) as *mut u8);
        let slot = mailbox.slot(number, mailbox.rank);
        slot.stamp(number, call.code, call.amount);
        Ok(Round {
            waiter: self,
            mailbox,
            number,
            call,
            next: 0,
        })
    }

    /// A whole round with no payload.
    #[inline(always)]
    pub(crate) fn meet(&self, mailbox: &Mailbox, call: Call) -> Result<()> {
        self.arrive(mailbox, call)?.complete().map(drop)
    }

    /// A whole round in which each member shows a small value.
    #[inline(always)]
    pub(crate) fn exchange<'a, T: Copy>(
        &'a self,
        mailbox: &'a Mailbox,
        call: Call,
        value: T,
    ) -> Result<Meeting<'a>> {
        const { assert!(size_of::<T>() <= 128 - size_of::<Slot>() && align_of::<T>() <= 16) };
        // SAFETY: even the smallest payload has the size and alignment asserted above.
        self.arrive_with(mailbox, call, |payload| unsafe {
            payload.cast::<T>().write(value)
        })?
        .complete()
    }
}

impl<'a> Round<'a> {
    /// Waits for the other members, and checks that they made the same call.
    #[inline(always)]
    pub fn complete(mut self) -> Result<Meeting<'a>> {
        let mailbox = self.mailbox;
        let outcome = self.waiter.wait(&mut self);
        mailbox.busy.store(false, Relaxed);
        // The last to arrive gets here at once, so it is the one that wakes the sleepers.
        mailbox.bed(self.number).wake();
        outcome?;
        if self.next < mailbox.size {
            return Err(self.mismatch());
        }
        mailbox.reclaim_slot(self.number.wrapping_add(1));
        Ok(Meeting {
            mailbox,
            number: self.number,
        })
    }

    #[cold]
    fn mismatch(&self) -> Box<Error> {
        let slot = self.mailbox.slot(self.number, self.next);
        let theirs = Call {
            code: slot.last_code(),
            amount: slot.amount(),
        };
        Error::Mismatch(Mismatch {
            pe: self.mailbox.pe(self.next),
            mine: self.call,
            theirs,
        })
        .into()
    }
}

impl Round<'_> {
    /// Looks at the members before `end`. Also true at a mismatch, with `next` left at the member
    /// that differs.
    #[inline(always)]
    fn scan(&mut self, end: u32) -> bool {
        let mailbox = self.mailbox;
        while self.next < end {
            if self.next != mailbox.rank {
                let slot = mailbox.slot(self.number, self.next);
                let Some(code) = slot.code(self.number) else {
                    return false;
                };
                let amount = slot.amount();
                if !self.call.agrees(Call { code, amount }) {
                    return true;
                }
            }
            self.next += 1;
        }
        true
    }
}

impl Condition for Round<'_> {
    #[inline(always)]
    fn is_met(&mut self) -> bool {
        if self.mailbox.size > Frontier::WORTHWHILE && self.waiter.pace.crowded {
            return self.scan_from_frontier();
        }
        self.scan(self.mailbox.size)
    }

    fn blocker(&self) -> Blocker {
        Blocker::Member(self.mailbox.pe(self.next))
    }

    fn bed(&self) -> Option<&'static Bed> {
        Some(self.mailbox.bed(self.number))
    }

    fn is_deserted(&self) -> bool {
        self.mailbox.era != recovery::current_era()
    }
}

impl Meeting<'_> {
    #[inline(always)]
    pub fn payload(&self, rank: u32) -> *const u8 {
        (self.mailbox.slot_address(self.number, rank) + size_of::<Slot>()) as *const u8
    }

    /// The amount in a member's call, which only some kinds let differ.
    pub fn amount(&self, rank: u32) -> u64 {
        self.mailbox.slot(self.number, rank).amount()
    }

    /// What a member showed in `exchange`.
    ///
    /// # Safety
    /// The member must have shown a `T`.
    #[inline(always)]
    pub unsafe fn value<T: Copy>(&self, rank: u32) -> T {
        // SAFETY: the member wrote it before its stamp, and leaves it alone during this round.
        unsafe { self.payload(rank).cast::<T>().read() }
    }
}
