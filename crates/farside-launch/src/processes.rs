//! The processes of a node's PEs: watching, signalling and reaping them.

use crate::policy::Exit;
use crate::poller::Poller;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions, WaitStatus};
use rustix::process::{kill_process, kill_process_group, pidfd_open, wait, waitpid};
use std::io;
use std::os::fd::OwnedFd;

struct Process {
    pid: Pid,
    /// It is in the launcher's process group. Otherwise it leads its own.
    shares_group: bool,
    pidfd: Option<OwnedFd>,
}

/// By seat, each process that has not been reaped, and whose id is therefore still its own.
pub struct Processes(Vec<Option<Process>>);

impl Processes {
    pub fn new(seats: usize) -> Self {
        Self((0..seats).map(|_| None).collect())
    }

    /// `poller` reports the process's end with the seat as its key.
    pub fn add(
        &mut self,
        seat: usize,
        pid: Pid,
        shares_group: bool,
        poller: &Poller,
    ) -> io::Result<()> {
        // Where a sandbox forbids pidfds, `SIGCHLD` tells of the same deaths, if not their order.
        let pidfd = pidfd_open(pid, PidfdFlags::empty()).ok();
        if let Some(pidfd) = &pidfd {
            poller.add(pidfd, seat)?;
        }
        self.0[seat] = Some(Process {
            pid,
            shares_group,
            pidfd,
        });
        Ok(())
    }

    /// Signals a PE and, if it has a group of its own, the processes that it started.
    pub fn signal(&self, seat: usize, signal: Signal) {
        if let Some(process) = &self.0[seat]
            && (process.shares_group || kill_process_group(process.pid, signal).is_err())
        {
            // A PE that has changed its user is beyond our reach.
            let _ = kill_process(process.pid, signal);
        }
    }

    /// Signals every PE, except those that got the signal as members of the launcher's group.
    pub fn signal_all(&self, signal: Signal, reached_group: bool) {
        for (seat, process) in self.0.iter().enumerate() {
            if !(reached_group && process.as_ref().is_some_and(|p| p.shares_group)) {
                self.signal(seat, signal);
            }
        }
    }

    /// Reaps the PE in `seat` if it has ended. If it hasn't, `SIGCHLD` will tell.
    pub fn reap(&mut self, seat: usize, poller: &Poller) -> Option<Exit> {
        let process = self.0[seat].as_mut()?;
        // If a debugger is attached, the process can't be reaped yet, and `SIGCHLD` follows.
        if let Some(pidfd) = process.pidfd.take() {
            poller.remove(pidfd);
        }
        let (_, status) = waitpid(Some(process.pid), WaitOptions::NOHANG).ok()??;
        self.0[seat] = None;
        Some(exit_of(status))
    }

    /// Reaps children, adopted ones too, until one is a PE or no more have ended.
    pub fn reap_any(&mut self, poller: &Poller) -> Option<(usize, Exit)> {
        loop {
            let (pid, status) = wait(WaitOptions::NOHANG).ok()??;
            let holds_it = |slot: &Option<Process>| slot.as_ref().is_some_and(|p| p.pid == pid);
            if let Some(seat) = self.0.iter().position(holds_it) {
                if let Some(pidfd) = self.0[seat].take().and_then(|process| process.pidfd) {
                    poller.remove(pidfd);
                }
                return Some((seat, exit_of(status)));
            }
        }
    }
}

/// Reaps whatever has ended, and says whether any child remains. For use once the PEs are gone.
pub fn any_left() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

fn exit_of(status: WaitStatus) -> Exit {
    match status.terminating_signal() {
        Some(signal) => Exit::Signal(signal),
        None => Exit::Status(status.exit_status().map_or(1, |status| status as u8)),
    }
}
