//! Loading, initializing and finalizing the library, any number of times.

use crate::error::{Error, Result};
use crate::fast_path::{self, FastPath, Heaps};
use crate::link::Link;
use crate::mailbox::Kind;
use crate::observe::{self, Origin};
use crate::process::Process;
use crate::runtime::Runtime;
use crate::{ending, fork, link, recovery};
use farside_sys::board::Phase;
use farside_sys::threads::{adopting_threads, spawn_helper};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

/// Made by the first initialization and kept, so that references to it never dangle.
static RUNTIME: OnceLock<Runtime> = OnceLock::new();
/// The runtime while calls are allowed and no tool is on, and otherwise null.
static ACTIVE: AtomicPtr<Runtime> = AtomicPtr::new(std::ptr::null_mut());
/// Calls are allowed, and a tool is on.
static IS_OBSERVED: AtomicBool = AtomicBool::new(false);
/// Initializations not yet finalized.
static DEPTH: Mutex<u32> = Mutex::new(0);
static FINALIZE_AT_EXIT: AtomicBool = AtomicBool::new(false);

/// Prepares the process. `table` and `heaps` are what inline code reads, and stay empty if `intercepted`
/// says that a tool must see every call.
///
/// # Safety
/// Call it once, from a constructor, before other threads write to the executable's globals.
pub unsafe fn load(
    table: &'static FastPath,
    heaps: &'static Heaps,
    intercepted: impl Fn() -> bool + Send + Sync + 'static,
) {
    // SAFETY: passed on from the caller.
    unsafe { Process::load() };
    fast_path::register(table, heaps, Box::new(intercepted));
    fork::install();
}

/// The runtime, between initialization and the last finalization.
#[inline(always)]
pub fn active() -> Result<&'static Runtime> {
    active_for(|| None)
}

/// Likewise at the start of a call, of whose origin a tool wants to know.
#[inline(always)]
pub fn active_for(origin: impl FnOnce() -> Option<Origin>) -> Result<&'static Runtime> {
    match unobserved() {
        Some(runtime) => Ok(runtime),
        None => active_under_tool(origin),
    }
}

/// The runtime, if it is active and no tool is on.
#[inline(always)]
pub fn unobserved() -> Option<&'static Runtime> {
    // SAFETY: the pointer is null or points at `RUNTIME`.
    unsafe { ACTIVE.load(Acquire).as_ref() }
}

#[cold]
#[inline(never)]
fn active_under_tool(origin: impl FnOnce() -> Option<Origin>) -> Result<&'static Runtime> {
    let runtime = created().filter(|_| IS_OBSERVED.load(Acquire));
    let runtime = runtime.ok_or_else(why_inactive)?;
    observe::enter(origin());
    Ok(runtime)
}

/// The runtime if there has ever been one, which is enough for asking this PE's number.
#[inline]
pub fn created() -> Option<&'static Runtime> {
    RUNTIME.get()
}

#[cold]
fn why_inactive() -> Box<Error> {
    Box::new(match created() {
        _ if fork::is_child() => Error::Forked,
        _ if ending::has_begun() => Error::Ending,
        Some(_) => Error::Finalized,
        None => Error::NotInitialized,
    })
}

/// Collective, unless the library is initialized already.
pub fn initialize() -> Result<&'static Runtime> {
    if fork::is_child() || ending::has_begun() {
        return Err(why_inactive());
    }
    let mut depth = locked(&DEPTH);
    if *depth == 0 {
        let process = adopting_threads(Process::join)?;
        crate::tags::prepare(process);
        recovery::prepare(process);
        enter_phase(process, Phase::Running)?;
        let runtime = match created() {
            Some(runtime) => adopting_threads(|| runtime.reopen()).map(|()| runtime)?,
            None => {
                ending::prepare(process)?;
                let runtime = adopting_threads(|| Runtime::start(process))?;
                RUNTIME.get_or_init(|| runtime)
            }
        };
        runtime.start_tags()?;
        observe::start(runtime)?;
        runtime.open_fast_path();
        runtime.introduce();
        match observe::is_on() {
            true => IS_OBSERVED.store(true, Release),
            false => ACTIVE.store(std::ptr::from_ref(runtime).cast_mut(), Release),
        }
        runtime.start_recovery()?;
        crate::active::resume(runtime)?;
    }
    *depth += 1;
    active()
}

/// Initializes as `start_pes` does: only once, and with a finalization when the program exits.
pub fn initialize_until_exit() -> Result<()> {
    if !FINALIZE_AT_EXIT.swap(true, Relaxed) {
        initialize()?;
    }
    Ok(())
}

/// Collective. The last call shuts the library down.
///
/// # Safety
/// No other thread may be using the library during the last call.
pub unsafe fn finalize() -> Result<()> {
    let runtime = active()?;
    let mut depth = locked(&DEPTH);
    *depth -= 1;
    if *depth > 0 {
        return runtime.nested_finalization();
    }
    runtime.check_restored()?;
    runtime.part_despite_crashes(|| {
        runtime.last_barrier(Kind::Finalize)?;
        runtime.close_network()
    })?;
    crate::active::suspend();
    deactivate();
    FINALIZE_AT_EXIT.store(false, Relaxed);
    // SAFETY: passed on from the caller.
    observe::unobserved(|| unsafe { runtime.destroy_objects() })?;
    runtime.close_tags();
    runtime.close()?;
    enter_phase(runtime.process, Phase::Finalized)
}

fn enter_phase(process: &Process, phase: Phase) -> Result<()> {
    process.seat().set_phase(phase);
    process.tell_supervisor()
}

/// The runtime, if the program is exiting while initialized and can still communicate.
fn active_at_exit() -> Option<&'static Runtime> {
    active_for(|| Some(Origin::C(c"exit")))
        .ok()
        .filter(|_| link::current().is_none_or(is_usable))
}

/// The barrier that `start_pes` promises. It releases nothing, since later exit handlers and
/// destructors may still use the library.
pub(crate) fn finalize_at_exit() -> Result<()> {
    if let Some(runtime) = FINALIZE_AT_EXIT
        .load(Relaxed)
        .then(active_at_exit)
        .flatten()
    {
        runtime.part_despite_crashes(|| runtime.last_barrier(Kind::Finalize))?;
        enter_phase(runtime.process, Phase::Finalized)?;
    }
    Ok(())
}

/// Across nodes a PE's memory leaves with it, so one that has not finalized waits for the others.
pub(crate) fn leave_network_at_exit() -> Result<()> {
    let is_needed = link::current().is_some() || crate::tags::is_logging();
    if let Some(runtime) = is_needed.then(active_at_exit).flatten() {
        runtime.part_despite_crashes(|| {
            runtime.last_barrier(Kind::Exit)?;
            runtime.close_network()
        })?;
        enter_phase(runtime.process, Phase::Finalized)?;
    }
    Ok(())
}

/// False if a signal handler has called `exit` in the middle of a call that has the network locked.
pub(crate) fn is_usable(link: &'static Link) -> bool {
    let (sender, receiver) = std::sync::mpsc::channel();
    spawn_helper("exit", move || _ = sender.send(link.network.counters())).is_err()
        || receiver.recv_timeout(Duration::from_secs(2)).is_ok()
}

/// Sends every later call down the path that asks why it is not allowed.
pub(crate) fn deactivate() {
    ACTIVE.store(std::ptr::null_mut(), Release);
    IS_OBSERVED.store(false, Release);
    fast_path::close();
}

/// Locks `mutex`. A panic aborts the process, so poison carries no news.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
