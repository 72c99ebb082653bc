//! Sleeping on a word that other processes share.

use rustix::io::Errno;
use rustix::thread::futex::{self, ClockId, Flags, Timespec};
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
    let deadline = now() + limit;
    let outcome = futex::waitv(
        &waits,
        futex::WaitvFlags::empty(),
        Some(&deadline),
        ClockId::Monotonic,
    );
    !matches!(outcome, Err(Errno::NOSYS | Errno::PERM))
}

/// The monotonic clock. rustix would look at the vDSO, which valgrind has unmapped.
fn now() -> Timespec {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: there is room for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    Timespec {
        tv_sec: now.tv_sec as _,
        tv_nsec: now.tv_nsec as _,
    }
}

/// Wakes everyone who sleeps on `word`.
pub fn wake_all(word: &AtomicU32) {
    // This fails only for an invalid address, which a reference rules out.
    let _ = futex::wake(word, Flags::empty(), i32::MAX as u32);
}
