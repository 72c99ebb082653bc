//! How this process exits when the job ends, and which of its threads does that.
//!
//! A thread of the program that is in the library exits by itself. Otherwise a thread that listens
//! for the bell does, so that even a PE that is computing flushes its files.

use super::{FAILURE, fail, member, posted_status};
use crate::aside::{linger, nap_until};
use crate::error::{Error, Result};
use crate::process::Process;
use crate::stall::REVIEW_INTERVAL;
use crate::{fork, lifecycle, remains};
use farside_sys::board::Cause;
use farside_sys::threads::{self, Census};
use farside_sys::{halt, limits, process};
use std::ffi::{c_int, c_void};
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

static BEGUN: AtomicBool = AtomicBool::new(false);
/// The thread that is to exit the process. Two at once could write a buffer twice.
static EXITER: AtomicU32 = AtomicU32::new(0);
/// Whether that thread is in `exit`, which must not be entered twice.
static IN_EXIT: AtomicBool = AtomicBool::new(false);

static EXITS_CLEANLY: AtomicBool = AtomicBool::new(false);

/// `exit` runs its caller's thread-local destructors before any handler.
struct ExitNotice;

impl Drop for ExitNotice {
    fn drop(&mut self) {
        if claim() {
            IN_EXIT.store(true, Relaxed);
        }
    }
}

thread_local! {
    static NOTICE: ExitNotice = const { ExitNotice };
}

/// Whether this process knows that the job is ending.
pub(crate) fn has_begun() -> bool {
    BEGUN.load(Relaxed)
}

/// Whether this thread is running the program's exit handlers because the job is ending. They may
/// synchronize, free memory and finalize, which then has nothing to do.
pub fn is_cleaning_up() -> bool {
    has_begun() && EXITER.load(Acquire) == threads::current_id()
}

pub(super) fn prepare(process: &'static Process) -> Result<()> {
    process::at_exit(at_exit);
    if process.is_supervised() || process.pes > 1 {
        threads::spawn_helper("watch", || watch(process))
            .map_err(Error::system("start a thread"))?;
        threads::at_thread_exit(outlive_initializer);
        if threads::current_id() == std::process::id() {
            NOTICE.with(|_| ());
        }
    }
    Ok(())
}

/// Makes this thread the one that exits, unless another is. Says whether it is.
pub(super) fn claim() -> bool {
    let me = threads::current_id();
    !EXITER
        .compare_exchange(0, me, AcqRel, Acquire)
        .is_err_and(|exiter| exiter != me)
}

pub(super) fn leave(status: u8) -> ! {
    begin();
    if !claim() {
        park();
    }
    process::flush_for_exit();
    if IN_EXIT.swap(true, Relaxed) {
        process::exit_now(status)
    } else {
        process::exit(status)
    }
}

fn begin() {
    BEGUN.store(true, Relaxed);
    lifecycle::deactivate();
}

#[expect(clippy::disallowed_methods, reason = "it waits for nothing")]
pub(super) fn park() -> ! {
    loop {
        std::thread::sleep(Duration::from_secs(3600));
    }
}

fn watch(process: &Process) {
    let lifeline = process.lifeline.as_ref().map(AsFd::as_fd);
    let watched: Vec<_> = lifeline.into_iter().chain([process.node.bell()]).collect();
    let summons = [process.node.summons()];
    // SAFETY: this thread looks at the era only once the job is ending.
    let first_ready = |fds: &[_]| unsafe { remains::while_resting(|| process::first_ready(fds)) };
    if first_ready(&[&watched[..], &summons].concat()) == Some(watched.len()) {
        crate::tags::start_server();
    }
    if first_ready(&watched) == Some(watched.len() - 1) {
        begin();
        // A thread in the wait loop notices within this time.
        linger(REVIEW_INTERVAL * 3 / 2, || EXITER.load(Acquire) != 0);
        if claim() {
            halt::halt_main_thread();
            leave(posted_status().unwrap_or(FAILURE));
        }
    }
    if lifeline
        .and_then(|lifeline| process::first_ready(&[lifeline]))
        .is_some()
    {
        process::exit_now(FAILURE);
    }
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    let Some(process) = member() else { return };
    crate::check::report_last_accesses();
    if !claim() {
        park();
    }
    IN_EXIT.store(true, Relaxed);
    EXITS_CLEANLY.store(status == 0, Relaxed);
    unless_failing(lifecycle::finalize_at_exit);
    match process
        .header()
        .ending()
        .filter(|ending| ending.cause != Cause::GlobalExit)
    {
        Some(ending) if ending.pe == process.pe => {
            process::flush_for_exit();
            process.abort_launcher(ending.status);
        }
        _ => process.leave_launcher(),
    }
}

/// A PE that fails waits for nobody.
fn unless_failing(collective: fn() -> Result<()>) {
    if EXITS_CLEANLY.load(Relaxed)
        && let Err(error) = collective()
    {
        fail("the finalization at exit", &error);
    }
}

/// Runs after the program's exit handlers and static destructors, which may still use the library
/// and finalize it, but before the destructors of the libraries that the network needs.
extern "C" fn after_exit_handlers() {
    if member().is_none() {
        return;
    }
    if !has_begun() {
        unless_failing(crate::chaos::deliver_all);
    }
    unless_failing(lifecycle::leave_network_at_exit);
    if let Some(runtime) = lifecycle::created().filter(|_| limits::under_valgrind()) {
        runtime.space.close_unallocated();
    }
}

// SAFETY: the section holds functions of this type. A low number runs after the default priority.
#[unsafe(link_section = ".fini_array.00101")]
#[used]
static AFTER_EXIT_HANDLERS: extern "C" fn() = after_exit_handlers;

/// A process ends with its last thread, and the library's own must not count.
extern "C" fn outlive_initializer(_: *mut c_void) {
    if fork::is_child() {
        return;
    }
    // The notice may have taken this thread's end for the process's.
    if EXITER.load(Acquire) == threads::current_id() {
        IN_EXIT.store(false, Relaxed);
        EXITER.store(0, Release);
    }
    // Without the thread, the process only stays until the job ends.
    let _ = threads::spawn_helper("last", || {
        // It waits for no PE, and the program's threads may take as long as they like.
        let is_last = || Census::take(&[]).is_some_and(|census| census.others.is_empty());
        nap_until(Duration::from_millis(100), is_last, || true);
        process::exit(0)
    });
}
