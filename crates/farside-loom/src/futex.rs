//! The kernel's part in sleeping.

use std::loom::sync::{Condvar, Mutex};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

std::loom::lazy_static! {
    static ref KERNEL: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
}

/// Call it before starting threads, or they would be ordered by who came first.
pub fn boot() {
    let _ = &*KERNEL;
}

/// It never times out, so a lost wake-up is a deadlock, which loom reports.
pub fn sleep(word: &AtomicU32, expected: u32, _limit: Duration) {
    let guard = KERNEL.0.lock().unwrap();
    if word.load(Relaxed) == expected {
        drop(KERNEL.1.wait(guard));
    }
}

#[allow(dead_code, reason = "no model sleeps in two beds")]
pub fn sleep_on_both(_words: [(&AtomicU32, u32); 2], _limit: Duration) -> bool {
    false
}

pub fn wake_all(_word: &AtomicU32) {
    let _guard = KERNEL.0.lock().unwrap();
    KERNEL.1.notify_all();
}

/// For the network's lock, which may lose a wake-up because its waits time out.
#[allow(dead_code, reason = "it mirrors rustix")]
pub mod timed {
    use super::{AtomicU32, Relaxed};
    use crate::support::spin_until;

    pub struct Flags;

    impl Flags {
        pub const PRIVATE: Self = Self;
    }

    pub struct Timespec {
        pub tv_sec: i64,
        pub tv_nsec: i64,
    }

    pub fn wait(word: &AtomicU32, _: Flags, expected: u32, _: Option<&Timespec>) -> Option<()> {
        spin_until(|| (word.load(Relaxed) != expected).then_some(()));
        None
    }

    pub fn wake(_: &AtomicU32, _: Flags, _: u32) -> Option<()> {
        None
    }
}
