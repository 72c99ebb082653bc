//! The waits that can't use [the wait loop](crate::wait), which runs handlers, fails once the job is
//! ending, and takes a long wait for a deadlock. These only look. Each caller says why it must.

#![allow(
    clippy::disallowed_methods,
    reason = "this is the wait loop's fallback"
)]

use std::thread::{sleep, yield_now};
use std::time::{Duration, Instant};

const SHORTEST_NAP: Duration = Duration::from_micros(50);
/// Between two looks while the job ends.
const LINGERING_NAP: Duration = Duration::from_millis(2);

/// Looks until `is_done`, or until the wait is no longer wanted. Says whether it was done. The naps
/// grow with the wait, so that a short one ends promptly.
pub(crate) fn nap_until(
    longest_nap: Duration,
    mut is_done: impl FnMut() -> bool,
    is_wanted: impl Fn() -> bool,
) -> bool {
    let start = Instant::now();
    while !is_done() {
        if !is_wanted() {
            return false;
        }
        sleep((start.elapsed() / 8).max(SHORTEST_NAP).min(longest_nap));
    }
    true
}

/// Holds for `limit` from now.
pub(crate) fn for_at_most(limit: Duration) -> impl Fn() -> bool {
    let start = Instant::now();
    move || start.elapsed() < limit
}

/// For a job that is ending. Says whether `is_done` came true while the wait `is_wanted`.
pub(crate) fn linger_while(is_wanted: impl Fn() -> bool, is_done: impl Fn() -> bool) -> bool {
    nap_until(LINGERING_NAP, is_done, is_wanted)
}

/// Likewise for at most `limit`.
pub(crate) fn linger(limit: Duration, is_done: impl Fn() -> bool) {
    linger_while(for_at_most(limit), is_done);
}

/// Waits for another thread of this PE to leave a brief section. It is running, or needs this CPU.
pub fn back_off_until(is_done: impl Fn() -> bool) {
    let mut looks = 0u32;
    while !is_done() {
        match looks {
            0..100 => std::hint::spin_loop(),
            100..200 => yield_now(),
            _ => sleep(SHORTEST_NAP),
        }
        looks = looks.saturating_add(1);
    }
}
