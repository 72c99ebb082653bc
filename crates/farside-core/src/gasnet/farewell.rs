//! The pause in `gasnet_exit`, which lets the other nodes reach theirs.
//!
//! Clients end with a barrier, some output and `gasnet_exit` on every node, and expect all of that
//! output. So the nodes first meet in a dissemination barrier with a time limit. It needs no
//! `gasnet_attach`, and runs on a thread of its own, since the caller may be a signal's handler that
//! has interrupted the library.

use super::Internal;
use crate::aside::nap_until;
use crate::error::Result;
use crate::runtime::Runtime;
use crate::{active, ending, lifecycle, recovery};
use farside_proto::schedule::dissemination;
use farside_sys::threads::spawn_helper;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::time::{Duration, Instant};

const LIMIT: Duration = Duration::from_secs(2);
const NAP: Duration = Duration::from_micros(200);

static IS_LEAVING: AtomicBool = AtomicBool::new(false);
static IS_OVER: AtomicBool = AtomicBool::new(false);
/// A bit for each step whose message has come.
static STEPS: AtomicU32 = AtomicU32::new(0);
/// The highest status heard of, so that another node's success can't hide a failure.
static STATUS: AtomicU8 = AtomicU8::new(0);

/// Whether the client has called `gasnet_exit`, and so may have freed what its handlers use.
#[inline(always)]
pub fn is_leaving() -> bool {
    IS_LEAVING.load(Relaxed)
}

/// Before initialization, so that no peer can be ahead.
pub fn expect_farewells() -> Result<()> {
    active::register(Internal::Farewell as u16, |farewell| {
        let arguments = farewell.message().arguments;
        STATUS.fetch_max(arguments[1] as u8, Relaxed);
        STEPS.fetch_or(1 << arguments[0], Release);
        Ok(())
    })
}

/// Waits a while for all nodes to call this, and gives the status with which to end the job.
pub fn bid_farewell(status: u8) -> u8 {
    STATUS.fetch_max(status, Relaxed);
    // No message is handled while a handler runs.
    if let (Ok(runtime), false) = (lifecycle::active(), active::is_in_handler()) {
        let deadline = Instant::now() + LIMIT;
        let has_time = move || Instant::now() < deadline && !ending::has_begun();
        let attend = move || {
            // The job ends next, whatever has gone wrong.
            let _ = meet(runtime, has_time);
            IS_OVER.store(true, Release);
        };
        if IS_LEAVING.swap(true, Relaxed) || spawn_helper("exit", attend).is_ok() {
            nap_until(NAP, || IS_OVER.load(Acquire), has_time);
        }
    }
    STATUS.load(Relaxed)
}

/// The wait loop would take a node that never comes for a deadlock.
fn meet(runtime: &Runtime, has_time: impl Fn() -> bool) -> Result<()> {
    let world = runtime.world();
    for (step, [to, _]) in (0..).zip(dissemination(world.rank(), world.size())) {
        let pe = world.pe(to);
        let arguments = [step, STATUS.load(Relaxed).into()];
        runtime.queue_request(pe, &Internal::Farewell.message(&arguments, &[]))?;
        runtime.flush_messages();
        let has_come = || STEPS.load(Acquire) & 1 << step != 0;
        let may_come = || has_time() && !recovery::is_broken() && runtime.poll_messages().is_ok();
        if !nap_until(NAP, has_come, may_come) {
            break;
        }
    }
    Ok(())
}
