//! Where PEs sleep until a peer has news.

use crate::futex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

/// A futex in shared memory, which costs a waker one load while nobody sleeps.
#[derive(Default)]
#[repr(C)]
pub struct Bed {
    alarm: AtomicU32,
    /// Set by sleepers, and cleared by the one waker that makes the system call.
    occupied: AtomicU32,
}

impl Bed {
    pub const fn new() -> Self {
        Self {
            alarm: AtomicU32::new(0),
            occupied: AtomicU32::new(0),
        }
    }

    /// There is no fence before the load, so this can miss a PE that is just lying down. That PE's
    /// first sleep is therefore short.
    #[inline(always)]
    pub fn wake(&self) {
        if self.occupied.load(Relaxed) != 0 {
            self.wake_sleepers();
        }
    }

    #[cold]
    pub fn wake_sleepers(&self) {
        if self.occupied.swap(0, SeqCst) != 0 {
            self.alarm.fetch_add(1, Release);
            futex::wake_all(&self.alarm);
        }
    }

    /// Returns the alarm to sleep on, and whether the bed was known to be occupied already.
    pub fn lie_down(&self) -> (u32, bool) {
        let alarm = self.alarm.load(Acquire);
        (alarm, self.occupied.swap(1, SeqCst) != 0)
    }

    /// The futex itself, for a sleep on two beds at once.
    pub fn word(&self) -> &AtomicU32 {
        &self.alarm
    }

    pub fn sleep(&self, alarm: u32, limit: Duration) {
        futex::sleep(&self.alarm, alarm, limit);
    }
}
