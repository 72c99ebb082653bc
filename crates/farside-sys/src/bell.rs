//! How any PE wakes one thread whose sleep has no limit to speak of.

use crate::futex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};
use std::time::Duration;

const AWAKE: u64 = 0;
const ASLEEP: u64 = 1 << 32;

/// A count of rings in shared memory. It loses none, however long a ringer stalls, and one that
/// dies half way leaves its work to the next. Only the first ring of a sleep is a system call.
#[repr(C)]
pub struct Bell {
    rings: AtomicU32,
    /// [`ASLEEP`] and the count that the thread has seen. A bare flag would not do: a ringer whose
    /// ring has been seen could clear it for the next sleep, which nobody would then end.
    sleeper: AtomicU64,
}

impl Bell {
    pub fn ring(&self) {
        self.rings.fetch_add(1, SeqCst);
        fence(SeqCst);
        let sleeper = self.sleeper.load(Acquire);
        if sleeper != AWAKE && sleeper as u32 != self.rings() {
            futex::wake_all(&self.rings);
            // It fails if the thread has begun another sleep.
            let _ = (self.sleeper).compare_exchange(sleeper, AWAKE, Relaxed, Relaxed);
        }
    }

    /// Read this before looking for work, and pass it to [`sleep`](Self::sleep).
    pub fn rings(&self) -> u32 {
        self.rings.load(SeqCst)
    }

    /// Sleeps until the next ring, for at most `limit`. It may return early.
    pub fn sleep(&self, rings: u32, limit: Duration) {
        self.sleeper.swap(ASLEEP | u64::from(rings), Release);
        fence(SeqCst);
        futex::sleep(&self.rings, rings, limit);
    }
}
