//! What the supervisor would do when a PE goes, done by the PEs under a launcher that has none.
//!
//! Some launchers kill the whole job at the first sign of failure, and plain `srun` kills nobody.
//! So a PE that fails tells the others itself, and all exit together once they have flushed their
//! files. The launcher is asked to abort only if somebody doesn't follow.

use super::{Process, launcher};
use crate::aside::{for_at_most, linger, linger_while};
use crate::ending::{self, FAILURE};
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::{fork, link};
use farside_bootstrap::Launcher;
use farside_sys::board::{Cause, Ending, Phase, Seat};
use farside_sys::{limits, process, threads};
use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

/// After a PE fails, the time for the others to end by themselves, perhaps with a usage text.
const COURTESY: Duration = Duration::from_secs(1);
/// The time for the others to follow once the job is ending.
const GRACE: Duration = Duration::from_secs(2);
/// The time for other nodes to confirm that they know of the ending.
const NEWS_DELAY: Duration = Duration::from_millis(500);
/// A signal for the whole job reaches its PEs one by one, and none should blame another for it.
const SIGNAL_SKEW: Duration = Duration::from_millis(200);
/// The time for the others to be gone before a crashed PE dies of its signal.
const HEAD_START: Duration = Duration::from_millis(300);

/// Whether this PE must see to it that the job ends.
static IS_RESPONSIBLE: AtomicBool = AtomicBool::new(false);

pub(super) fn prepare() {
    process::at_exit(at_exit);
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    let Some(launcher) = launcher().filter(|_| !fork::is_child()) else {
        return;
    };
    let status = status as u8;
    let Some(process) = Process::current() else {
        // This process failed to join, and the others may be waiting for it.
        if !launcher.await_all_leaving(for_at_most(GRACE)) {
            launcher.abort(status.max(FAILURE));
        }
        return launcher.leave(true);
    };
    if is_troubled(process, status) {
        process::flush_for_exit();
    }
    depart(process, launcher, status);
}

/// Parts from the launcher as the PE that ended the job.
pub(super) fn abort(process: &Process, launcher: &Launcher, status: u8) {
    end_job(process, process.pe, status, None);
    announce(process);
    depart(process, launcher, status);
}

/// A death by the signal is worth a race with the launcher only for its core.
pub(super) fn depart_after_crash(process: &Process, launcher: &Launcher, status: u8) {
    depart(process, launcher, status);
    if launcher.may_trip_on_signals() {
        if !limits::may_dump_core() {
            process::exit_now(status);
        }
        linger(HEAD_START, || false);
    }
}

/// Parts from the launcher, on the way out of the process. Only the first call does anything.
pub(super) fn depart(process: &Process, launcher: &Launcher, status: u8) {
    static IS_DONE: Mutex<bool> = Mutex::new(false);
    let mut is_done = locked(&IS_DONE);
    if std::mem::replace(&mut *is_done, true) {
        return;
    }
    process.seat().set_leaving(status);
    let ending = || process.header().ending();
    if is_troubled(process, status) {
        let has_time = for_at_most(COURTESY);
        let is_courteous = || ending().is_none() && has_time();
        if !await_all_leaving(process, launcher, is_courteous) {
            let text = format!("exited with status {status} without calling shmem_finalize");
            end_job(process, process.pe, status, Some(&text));
            let is_responsible =
                || IS_RESPONSIBLE.load(Relaxed) || ending().is_some_and(|end| end.pe == process.pe);
            if !await_all_leaving(process, launcher, for_at_most(GRACE))
                && status != 0
                && is_responsible()
            {
                launcher.abort(status);
            }
        }
    }
    launcher.leave(ending().is_some());
}

/// Whether this PE's exit with `status` is part of the whole job's end.
fn is_troubled(process: &Process, status: u8) -> bool {
    process.header().ending().is_some() || status != 0 && process.seat().phase() != Phase::Finalized
}

/// Says whether every PE gets ready to exit while the wait `is_wanted`.
fn await_all_leaving(process: &Process, launcher: &Launcher, is_wanted: impl Fn() -> bool) -> bool {
    if process.cluster.is_some() {
        return launcher.await_all_leaving(is_wanted);
    }
    let is_gone = |seat: &Seat| seat.leaving_status().or(seat.exit_status()).is_some();
    linger_while(is_wanted, || process.node.seats().iter().all(is_gone))
}

/// Ends the job because of what `pe` did, unless it is ending already.
pub(super) fn end_job(process: &Process, pe: u32, status: u8, deed: Option<&str>) {
    let cause = Cause::Supervisor;
    if process.node.claim_ending(Ending { cause, pe, status }) {
        match deed {
            Some(deed) => ending::explain(process, &format!("PE {pe} {deed}")),
            None => process.header().explained.store(true, Release),
        }
        announce(process);
    }
}

/// Tells this node and the others of the posted ending, once.
fn announce(process: &Process) {
    if IS_RESPONSIBLE.swap(true, Relaxed) {
        return;
    }
    // The bell may make another thread exit, so the other nodes come first.
    if let (Some(link), Some(ending)) = (link::current(), process.header().ending()) {
        linger(NEWS_DELAY, link.spread(ending));
    }
    process.node.ring();
}

/// Starts a thread that waits for the next live seat's process to end, then for the one after, and
/// so on round the node. Every PE is thus watched by one other.
pub(super) fn watch_neighbours(process: &'static Process) -> Result<()> {
    let (before, from_me) = process.node.seats().split_at(process.index as usize);
    let mut neighbours = from_me[1..].iter().chain(before).peekable();
    if neighbours.peek().is_none() {
        return Ok(());
    }
    threads::spawn_helper("peers", move || {
        for seat in neighbours.filter(|seat| seat.exit_status().is_none()) {
            farside_bootstrap::await_exit(seat.process.load(Acquire));
            mourn(process, seat);
        }
    })
    .map_err(Error::system("start a thread"))
}

fn mourn(process: &Process, seat: &Seat) {
    let pe = seat.pe.load(Relaxed);
    if seat.leaving_status().is_none() {
        if process.header().ending().is_some_and(|end| end.pe == pe) {
            // It died before it had finished ending the job.
            announce(process);
        } else if seat.phase() != Phase::Finalized && process.header().ending().is_none() {
            linger(SIGNAL_SKEW, || false);
            let deed = "was killed by a signal, or called _exit, before shmem_finalize";
            end_job(process, pe, FAILURE, Some(deed));
        }
    }
    seat.set_exited(seat.leaving_status().unwrap_or(FAILURE));
}
