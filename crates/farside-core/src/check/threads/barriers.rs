//! Thread barriers. Rounds alternate between two objects, so that a thread that is slow to leave
//! one round does not seem ordered after what a quick one did before the next.

use super::{acquired, released};
use crate::check;
use crate::lifecycle::locked;
use std::collections::BTreeMap;
use std::sync::Mutex;

#[derive(Default)]
struct Barrier {
    round: u64,
    /// How many more must arrive in this round.
    missing: Option<i64>,
    /// Threads that have arrived in any round, and not left.
    inside: usize,
    /// More threads use it than it waits for, so its rounds may differ from those counted here.
    is_crowded: bool,
}

/// Those that have a thread inside.
static BARRIERS: Mutex<BTreeMap<usize, Barrier>> = Mutex::new(BTreeMap::new());

fn object(barrier: usize, round: u64) -> usize {
    barrier + round as usize % 2
}

/// Gives the round to leave.
pub(super) extern "C" fn arriving(address: usize, threads: u32) -> u64 {
    if !check::is_on() {
        return 0;
    }
    let mut barriers = locked(&BARRIERS);
    let barrier = barriers.entry(address).or_default();
    *barrier.missing.get_or_insert(threads.into()) -= 1;
    barrier.inside += 1;
    let round = barrier.round;
    drop(barriers);
    released(object(address, round));
    round
}

pub(super) extern "C" fn leaving(address: usize, round: u64) {
    if !check::is_on() {
        return;
    }
    let mut barriers = locked(&BARRIERS);
    let Some(barrier) = barriers.get_mut(&address) else {
        return;
    };
    if barrier.round == round {
        barrier.is_crowded |= barrier.missing.take() != Some(0);
        barrier.round += 1;
    }
    let is_crowded = barrier.is_crowded;
    drop(barriers);
    acquired(object(address, round));
    if is_crowded {
        acquired(object(address, round + 1));
    }
    // Only now may the count of rounds start again.
    let mut barriers = locked(&BARRIERS);
    if let Some(barrier) = barriers.get_mut(&address) {
        barrier.inside -= 1;
        if barrier.inside == 0 {
            barriers.remove(&address);
        }
    }
}
