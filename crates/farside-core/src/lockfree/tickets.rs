//! The two counters of a ticket lock.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// Taking a ticket publishes the taker's note of it, which a repair needs if the taker dies.
#[repr(C)]
pub struct Counters {
    serving: AtomicU32,
    next: AtomicU32,
}

impl Counters {
    #[inline(always)]
    pub fn take_ticket(&self) -> u32 {
        self.next.fetch_add(1, Release)
    }

    #[inline(always)]
    pub fn is_serving(&self, ticket: u32) -> bool {
        self.serving.load(Acquire) == ticket
    }

    /// Takes the lock if nobody holds it or queues for it.
    pub fn try_take(&self) -> bool {
        let (ticket, next) = (self.serving.load(Acquire), &self.next);
        next.load(Relaxed) == ticket
            && (next.compare_exchange(ticket, ticket.wrapping_add(1), AcqRel, Relaxed)).is_ok()
    }

    /// For the holder: whether another ticket has been seen to be taken.
    #[inline(always)]
    pub fn is_awaited(&self) -> bool {
        self.next
            .load(Relaxed)
            .wrapping_sub(self.serving.load(Relaxed))
            > 1
    }

    /// Gives the ticket that is served now, and whether it was seen to be taken. Gives `None`, and
    /// changes nothing, if the lock is free.
    #[inline(always)]
    pub fn pass_on(&self) -> Option<(u32, bool)> {
        let (ticket, next) = (self.serving.load(Relaxed), self.next.load(Relaxed));
        let successor = ticket.wrapping_add(1);
        (ticket != next).then(|| {
            self.serving.store(successor, Release);
            (successor, successor != next)
        })
    }
}
