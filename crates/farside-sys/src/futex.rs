//! Sleeping on a word that other processes share.

use rustix::io::Errno;
use rustix::thread::futex::{self, Flags, Timespec};
use rustix::time::{ClockId, clock_gettime};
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

/// Sleeps while both words hold their values, for at most `limit`. Returns false at once if the kernel
/// can't, as before Linux 5.16.
pub fn sleep_on_both(words: [(&AtomicU32, u32); 2], limit: Duration) -> bool {
    let waits = words.map(|(word, expected)| {
        let mut wait = futex::Wait::new();
        wait.val = expected.into();
        wait.uaddr = futex::WaitPtr::new(word.as_ptr().cast());
        wait.flags = futex::WaitFlags::SIZE_U32;
        wait
    });
    let limit = Timespec {
        tv_sec: limit.as_secs() as _,
        tv_nsec: limit.subsec_nanos().into(),
    };
    let deadline = clock_gettime(ClockId::Monotonic) + limit;
    let outcome = futex::waitv(
        &waits,
        futex::WaitvFlags::empty(),
        Some(&deadline),
        ClockId::Monotonic,
    );
    !matches!(outcome, Err(Errno::NOSYS | Errno::PERM))
}

/// Wakes everyone who sleeps on `word`.
pub fn wake_all(word: &AtomicU32) {
    // This fails only for an invalid address, which a reference rules out.
    let _ = futex::wake(word, Flags::empty(), i32::MAX as u32);
}
