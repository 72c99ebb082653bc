//! Sleeping on a word that other processes share.

use rustix::thread::futex::{self, Flags, Timespec};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// Sleeps while `word` holds `expected`, for at most `limit`. It may return early.
pub fn sleep(word: &AtomicU32, expected: u32, limit: Duration) {
    let limit = Timespec {
        tv_sec: limit.as_secs() as _,
        tv_nsec: limit.subsec_nanos().into(),
    };
    // A timeout, a signal and a changed word all mean "look again".
    let _ = futex::wait(word, Flags::empty(), expected, Some(&limit));
}

/// Wakes everyone who sleeps on `word`.
pub fn wake_all(word: &AtomicU32) {
    // This fails only for an invalid address, which a reference rules out.
    let _ = futex::wake(word, Flags::empty(), i32::MAX as u32);
}
