//! The ways in which a job ends early, and the one message that says why.
//!
//! The first PE to claim the ending on the board explains it and rings the bell. Every PE then
//! flushes its files and exits.

use crate::aside::linger;
use crate::error::{Error, Result};
use crate::process::Process;
use crate::{check, fork, lifecycle, link};
use farside_proto::repair::Death;
use farside_proto::text;
use farside_sys::board::{Cause, Ending};
use farside_sys::crash::{self, Crash};
use farside_sys::{process, source};
use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Release;
use std::time::Duration;

mod exit;
mod report;

pub(crate) use exit::has_begun;
pub use exit::is_cleaning_up;
use exit::leave;

pub(crate) const FAILURE: u8 = 1;
/// How long news of an ending may take to reach another node.
const NEWS_DELAY: Duration = Duration::from_secs(1);

pub(crate) fn prepare(process: &'static Process) -> Result<()> {
    crash::on_crash(on_crash);
    exit::prepare(process)
}

/// Ends every PE of the job with `status`, each as if it had called `exit`.
pub fn global_exit(status: u8) -> ! {
    check::report_last_accesses();
    if let Some(process) = member()
        && claim_ending(process, Cause::GlobalExit, status)
    {
        announce(process);
    }
    leave(posted_status().unwrap_or(status))
}

/// Ends the job because `routine` failed. However many PEs do so, one message is printed.
#[cold]
pub fn fail(routine: &str, error: &Error) -> ! {
    let call = || match source::current_line(None) {
        Some(line) => format!("{routine} at {line}"),
        None => routine.to_owned(),
    };
    let Some(process) = member() else {
        say(format_args!("{}: {error}", call()));
        leave(FAILURE)
    };
    // These errors reach several PEs, each of which knows a part of the story.
    match error {
        Error::Deadlock { .. } => testify(process, &format!("in {}, {error}", call())),
        Error::Mismatch(_) => testify(process, &call()),
        _ => {}
    }
    let mut cause = Cause::Mistake;
    if let Error::Network(_) = error {
        // This is often the echo of an ending elsewhere, which oshrun would sort out.
        linger(
            if process.is_supervised() {
                Duration::ZERO
            } else {
                NEWS_DELAY
            },
            has_begun,
        );
        cause = Cause::Network;
    }
    let reports = !matches!(
        error,
        Error::Ending
            | Error::Deadlock {
                reporter: false,
                ..
            }
    );
    if reports && claim_ending(process, cause, FAILURE) {
        let text = match error {
            Error::Deadlock { .. } => report::deadlock(process),
            Error::Mismatch(mismatch) => report::mismatch(process, &call(), mismatch),
            _ => format!("PE {}: {}: {error}", process.pe, call()),
        };
        explain(process, &text);
        announce(process);
    } else if !has_begun() {
        // Exiting before the explanation is out would only add a second story.
        process::first_ready(&[process.node.bell()]);
    }
    leave(posted_status().unwrap_or(FAILURE))
}

/// Ends the job because this PE is not prepared for a `death`.
pub(crate) fn fail_for_crash(Death { pe, status }: Death) {
    let Some(process) = member() else { return };
    if claim_ending(process, Cause::Mistake, status) {
        let me = process.pe;
        let text = format!(
            "the job can't outlive PE {pe}: PE {me} has no crash handler, and is not in shmemx_run_resilient"
        );
        explain(process, &text);
        process.node.ring();
    }
}

/// Prints one of the library's messages, in one piece and with no lock.
pub fn say(message: impl Display) {
    process::write_error(&text::line(message));
}

/// Prints a remark about the program's current line, and carries on.
pub(crate) fn warn(pe: u32, text: &str) {
    let place = source::current_line(None)
        .map(|line| format!(" at {line}"))
        .unwrap_or_default();
    say(format_args!("PE {pe}{place}: {text}"));
}

/// Says whether this PE is the first on its node to end the job.
fn claim_ending(process: &Process, cause: Cause, status: u8) -> bool {
    let pe = process.pe;
    process.node.claim_ending(Ending { cause, pe, status })
}

/// Gives the reason for the ending that this PE has claimed. Other nodes may have claimed theirs at
/// the same moment, so across nodes the launcher picks one to print.
pub(crate) fn explain(process: &Process, reason: &str) {
    if process.is_supervised() && process.cluster.is_some() {
        process.node.set_explanation(&text::line(reason));
    } else {
        say(reason);
    }
    process.header().explained.store(true, Release);
}

/// Tells everyone of the ending that this PE has claimed.
fn announce(process: &Process) {
    // Otherwise the bell could give this thread's exit handlers to another.
    exit::claim();
    // A supervisor would tell the other nodes.
    if let (false, Some(link), Some(ending)) = (
        process.is_supervised(),
        link::current(),
        process.header().ending(),
    ) && lifecycle::is_usable(link)
    {
        linger(NEWS_DELAY, link.spread(ending));
    }
    process.node.ring();
}

/// The process, unless it has no seat or is only a copy of one that has.
fn member() -> Option<&'static Process> {
    Process::current().filter(|_| !fork::is_child())
}

fn posted_status() -> Option<u8> {
    Some(member()?.header().ending()?.status)
}

/// Adds to what this PE's other threads have said.
fn testify(process: &Process, text: &str) {
    static SO_FAR: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut so_far = lifecycle::locked(&SO_FAR);
    if !so_far.iter().any(|said| said == text) {
        so_far.push(text.to_owned());
        process.seat().testify(&so_far.join("; and "));
    }
}

fn on_crash(crash: &Crash) {
    let Some(process) = member() else { return };
    // Without the claim, the thread that hears the bell could halt this one while it holds a lock.
    // If that thread came first, its exit handlers may have pulled memory from under this one.
    if !exit::claim() && has_begun() {
        exit::park();
    }
    check::report_last_accesses();
    let sentence = || {
        let place = source::current_line(crash.instruction).map(|line| format!(" at {line}"));
        let (pe, name) = (process.pe, crash.name);
        format!("PE {pe} crashed with {name}{}", place.unwrap_or_default())
    };
    if process.is_supervised() && process.node.may_outlive(process.index) {
        let seat = process.seat();
        seat.testify("");
        seat.fatal_signal.store(crash.signal, Release);
        seat.testify(&sentence());
        process::flush_for_exit();
        return;
    }
    let status = 128 + crash.signal;
    if claim_ending(process, Cause::Crash, status) {
        explain(process, &sentence());
        process::flush_for_exit();
        process.abort_launcher(status);
    } else {
        process::flush_for_exit();
    }
    process.leave_launcher_after_crash(posted_status().unwrap_or(status));
}
