//! A member's place in the rounds of a mailbox.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The payload follows, aligned for every type.
#[repr(C, align(16))]
pub struct Slot {
    /// The round in the high half, and a code in the low.
    stamp: AtomicU64,
    amount: AtomicU64,
}

impl Slot {
    /// Which of a mailbox's `2 * size` slots a member uses in a round.
    #[inline(always)]
    pub fn index(round: u32, rank: u32, size: u32) -> usize {
        ((round & 1) * size + rank) as usize
    }

    /// Shows that the member has arrived, and publishes all that it has written.
    #[inline(always)]
    pub fn stamp(&self, round: u32, code: u32, amount: u64) {
        self.amount.store(amount, Relaxed);
        let stamp = u64::from(round) << 32 | u64::from(code);
        self.stamp.store(stamp, Release);
    }

    /// The member's code, if it has arrived. Only then may its amount and payload be read.
    #[inline(always)]
    pub fn code(&self, round: u32) -> Option<u32> {
        let stamp = self.stamp.load(Acquire);
        ((stamp >> 32) as u32 == round).then_some(stamp as u32)
    }

    pub fn last_code(&self) -> u32 {
        self.stamp.load(Acquire) as u32
    }

    #[inline(always)]
    pub fn amount(&self) -> u64 {
        self.amount.load(Relaxed)
    }
}
