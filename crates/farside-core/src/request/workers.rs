//! The threads that run non-blocking collectives while the program computes.
//!
//! Members may start the collectives of two teams in different orders, so every lane with work gets
//! a thread. The deadlock detector counts these among the program's threads, as they act for it,
//! and so they end soon after their work does.

use super::lanes::Lane;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::remains;
use crate::runtime::Runtime;
use farside_sys::threads::spawn_deputy;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

const LONGEST_REST: Duration = Duration::from_millis(200);

struct Pool {
    lanes: VecDeque<Arc<Lane>>,
    /// The workers that are about to look at the lanes.
    free: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    lanes: VecDeque::new(),
    free: 0,
});
static BELL: Condvar = Condvar::new();
/// The program's threads that are waiting for a worker.
static MAKING_WAY: AtomicU32 = AtomicU32::new(0);
/// Until this is set, waits leave thread-local storage alone. On a crowded CPU its pages would each
/// be one more miss of the TLB after every switch.
static HAS_ROLES: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Program,
    MakingWay,
    Worker,
}

thread_local! {
    static ROLE: Cell<Role> = const { Cell::new(Role::Program) };
}

/// Whether this thread's waits should sleep at once, since another thread of the PE has better use
/// for its CPU.
#[inline(always)]
pub(crate) fn defers() -> bool {
    HAS_ROLES.load(Relaxed)
        && match role() {
            Role::Program => false,
            Role::MakingWay => true,
            Role::Worker => MAKING_WAY.load(Relaxed) == 0,
        }
}

pub(super) fn is_worker() -> bool {
    role() == Role::Worker
}

/// A call, or the compiler would look up the thread's storage whether it is needed or not.
#[inline(never)]
fn role() -> Role {
    ROLE.get()
}

fn take_role(role: Role) {
    HAS_ROLES.store(true, Relaxed);
    ROLE.set(role);
}

/// Leaves the CPU to the workers during `wait`.
pub(super) fn make_way<T>(wait: impl FnOnce() -> T) -> T {
    take_role(Role::MakingWay);
    MAKING_WAY.fetch_add(1, Relaxed);
    let outcome = wait();
    MAKING_WAY.fetch_sub(1, Relaxed);
    ROLE.set(Role::Program);
    outcome
}

pub(super) fn assign(runtime: &'static Runtime, lane: Arc<Lane>) -> Result<()> {
    let mut pool = locked(&POOL);
    if pool.lanes.len() == pool.free {
        spawn_deputy("collectives", || work(runtime))
            .map_err(Error::system("start a thread for non-blocking collectives"))?;
        pool.free += 1;
    }
    pool.lanes.push_back(lane);
    drop(pool);
    BELL.notify_one();
    Ok(())
}

fn work(runtime: &Runtime) {
    // The program has not asked for its handlers to run behind its back.
    crate::active::hold_handlers();
    take_role(Role::Worker);
    let mut pool = locked(&POOL);
    loop {
        let rest = || BELL.wait_timeout_while(pool, LONGEST_REST, |pool| pool.lanes.is_empty());
        // SAFETY: the thread is between lanes, and a lane owns its team.
        let rest = unsafe { remains::while_resting(rest) };
        pool = rest.unwrap_or_else(PoisonError::into_inner).0;
        pool.free -= 1;
        let Some(lane) = pool.lanes.pop_front() else {
            return;
        };
        drop(pool);
        lane.serve(runtime);
        pool = locked(&POOL);
        pool.free += 1;
    }
}
