//! Helper processes, and the guarantee that no descendant outlives the job.

use crate::poller;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use rustix::process::{PidfdFlags, pidfd_open, pidfd_send_signal};
use rustix::process::{getpid, kill_process, set_child_subreaper, waitid, waitpid};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};
use std::{fs, io, process, thread};

/// How long to wait for killed processes. One that is stuck in the kernel dies when it gets out.
const PATIENCE: Duration = Duration::from_secs(10);

/// Forks, and gives the child's id to the parent alone.
///
/// # Safety
///
/// The process must have one thread.
pub unsafe fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: with one thread, no lock can be held by a thread that the child lacks.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// Runs the whole life of a forked child, which must never return to its parent's callers.
pub fn live_as(name: &std::ffi::CStr, life: impl FnOnce() -> u8) -> ! {
    // A name of its own keeps the child alive to clean up after `killall -9 oshrun`.
    let _ = rustix::thread::set_name(name);
    let status = catch_unwind(AssertUnwindSafe(life)).unwrap_or_else(|_| process::abort());
    // SAFETY: `_exit` has no preconditions. It skips the parent's exit handlers.
    unsafe { libc::_exit(status.into()) }
}

/// Makes orphaned descendants become children of this process, whatever group or session they
/// have moved to.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// The children of this process. Their ids can't be reused until it reaps them.
pub fn children() -> Vec<Pid> {
    let is_child = |id: WaitId<'_>| {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(id, peek), Err(Errno::CHILD))
    };
    if !is_child(WaitId::All) {
        return Vec::new();
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .filter(|&pid| is_child(WaitId::Pid(pid)))
        .collect()
}

/// Kills and reaps every descendant but the `spared` children, one generation after another.
pub fn kill_all(spared: &[Pid]) {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        let mut killed = children();
        killed.retain(|&pid| !spared.contains(&pid) && kill_process(pid, Signal::KILL).is_ok());
        if killed.is_empty() {
            return;
        }
        // A blocking wait could last for ever: a child's debugger, which may be in the next
        // generation, has to let go of it first.
        thread::sleep(Duration::from_millis(1));
        for pid in killed {
            let _ = waitpid(Some(pid), WaitOptions::NOHANG);
        }
    }
}

/// Kills the process `id` if it is a living descendant, and waits until it is dead.
pub fn kill_one(id: u32) {
    let Some(pid) = i32::try_from(id).ok().and_then(Pid::from_raw) else {
        return;
    };
    // The descriptor stays with one process, even if that dies and its id is reused.
    let Ok(process) = pidfd_open(pid, PidfdFlags::empty()) else {
        return;
    };
    let mut ancestors = std::iter::successors(parent_of(pid), |&pid| parent_of(pid));
    if ancestors.any(|pid| pid == getpid()) && pidfd_send_signal(&process, Signal::KILL).is_ok() {
        let _ = poller::poll_for(&mut [PollFd::new(&process, PollFlags::IN)], PATIENCE);
    }
}

fn parent_of(pid: Pid) -> Option<Pid> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before the state may hold any bytes.
    let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    Pid::from_raw(fields.split_whitespace().nth(1)?.parse().ok()?)
}
