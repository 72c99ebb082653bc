//! Rounds in which a member needs its own payload too.
//!
//! Some processors hand a written cache line over to its first reader, so a member that read its own
//! slot would miss the cache. It keeps a private copy instead. Its source won't do, which a member
//! that has already left the round may be writing.

use super::{Call, LARGEST_SLOT, Mailbox, Meeting};
use crate::error::Result;
use crate::wait::Waiter;
use farside_sys::copy;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

/// Room for a member's copy of its payload.
#[repr(align(16))]
pub(crate) struct Echo(MaybeUninit<[u8; LARGEST_SLOT]>);

impl Echo {
    #[inline(always)]
    pub fn new() -> Self {
        Self(MaybeUninit::uninit())
    }
}

/// A meeting that shows this member its own part from private memory.
pub(crate) struct Echoed<'a> {
    pub meeting: Meeting<'a>,
    echo: &'a Echo,
    amount: u64,
}

impl Waiter {
    /// A whole round, in which `fill` writes a payload of `bytes`.
    ///
    /// # Safety
    /// `bytes` must be within the mailbox's capacity.
    #[inline(always)]
    pub(crate) unsafe fn meet_with_echo<'a>(
        &'a self,
        mailbox: &'a Mailbox,
        call: Call,
        echo: &'a mut Echo,
        bytes: usize,
        fill: impl FnOnce(*mut u8),
    ) -> Result<Echoed<'a>> {
        let private = echo.0.as_mut_ptr().cast::<u8>();
        fill(private);
        // SAFETY: the caller vouches for the payload's room, and an echo is as large as any slot.
        let publish = |payload| unsafe { copy::bytes(payload, private, bytes) };
        let round = self.arrive_with(mailbox, call, publish)?;
        mailbox.filled[round.number as usize & 1].store(bytes as u32, Relaxed);
        Ok(Echoed {
            meeting: round.complete()?,
            echo,
            amount: call.amount,
        })
    }
}

impl Echoed<'_> {
    #[inline(always)]
    pub fn payload(&self, rank: u32) -> *const u8 {
        match rank == self.meeting.mailbox.rank {
            true => self.echo.0.as_ptr().cast(),
            false => self.meeting.payload(rank),
        }
    }

    #[inline(always)]
    pub fn amount(&self, rank: u32) -> u64 {
        match rank == self.meeting.mailbox.rank {
            true => self.amount,
            false => self.meeting.amount(rank),
        }
    }
}
