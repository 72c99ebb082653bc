//! Sharing out the reading of slots, where a large team takes turns on few CPUs. There the time of
//! a round is the sum of its members' work, which would grow with the square of their number.

use super::Round;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

/// A round, and a rank before which all have arrived at it with the first member's call. It is only
/// a hint, so a slow member may put an older one back.
pub(super) struct Frontier(AtomicU64);

impl Frontier {
    /// Up to this many members, reading every slot costs less than a switch between processes.
    pub const WORTHWHILE: u32 = 32;

    fn rank(&self, round: u32) -> u32 {
        let word = self.0.load(Acquire);
        if (word >> 32) as u32 == round {
            word as u32
        } else {
            0
        }
    }

    fn advance(&self, round: u32, rank: u32) {
        self.0
            .store(u64::from(round) << 32 | u64::from(rank), Release);
    }
}

impl Round<'_> {
    #[inline(never)]
    pub(super) fn scan_from_frontier(&mut self) -> bool {
        // A call that agrees with the first agrees with all that do.
        let has_first_arrived = self.scan(1);
        if self.next == 0 {
            return has_first_arrived;
        }
        let frontier = &self.mailbox.header().frontier;
        let known = frontier.rank(self.number);
        self.next = self.next.max(known);
        let is_over = self.scan(self.mailbox.size);
        if self.next > known {
            frontier.advance(self.number, self.next);
        }
        is_over
    }
}
