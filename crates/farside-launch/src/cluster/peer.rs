//! A node as the head sees it: the process that leads there, and the link through it.

use super::frames::VERSION;
use super::link::{Break, Link, Parcel};
use super::messages::{Down, Up};
use super::starter::{NOT_INSTALLED, Starter};
use crate::error::{Context, Error};
use crate::layout::{Route, Site};
use crate::signals::{self, SignalSet};
use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, ioctl_fionbio, read};
use rustix::process::{Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, WaitIdStatus};
use rustix::process::{
    kill_process_group, set_parent_process_death_signal, setrlimit, setsid, waitid,
};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

/// How much of the process's standard error is kept, to explain a failure.
const COMPLAINT_BYTES: usize = 1024;
/// The time for the process to exit and say why, once its output has closed.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub struct Peer {
    pub site: Site,
    /// Absent once the node is done or lost.
    pub link: Option<Link<Down, Up>>,
    pub is_ready: bool,
    /// No process of the job is left there.
    pub is_over: bool,
    /// It is reaped only on drop, so its id and its group's stay its own.
    process: Child,
    program: String,
    executable: PathBuf,
    errors: Option<OwnedFd>,
    complaint: Vec<u8>,
}

impl Peer {
    /// The node has `limit` to answer. The process gets the launcher's original `signal_mask` and
    /// `descriptor_limit`.
    pub fn start(
        site: Site,
        starter: &Starter,
        limit: Duration,
        signal_mask: SignalSet,
        descriptor_limit: Rlimit,
    ) -> Result<Self, Error> {
        let mut command = starter.command(&site);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let prepare = move || {
            // The terminal's signals must reach the PEs, and not end the lines to them.
            setsid()?;
            set_parent_process_death_signal(Some(Signal::KILL))?;
            setrlimit(Resource::Nofile, descriptor_limit)?;
            signal_mask.set_as_mask();
            Ok(())
        };
        // SAFETY: the closure only makes system calls.
        unsafe { command.pre_exec(prepare) };
        let program = command.get_program().display().to_string();
        let step = format!("run {program} to start node {}", site.host.name);
        let mut process = command.spawn().cannot(&step)?;
        let reader = process.stdout.take().expect("it is piped").into();
        let writer = process.stdin.take().expect("it is piped").into();
        let errors = process.stderr.take().expect("it is piped").into();
        ioctl_fionbio(&errors, true).cannot(&step)?;
        Ok(Self {
            link: Some(Link::to_agent(reader, writer, limit).cannot(&step)?),
            is_ready: false,
            is_over: false,
            process,
            program: match site.route {
                Route::Local | Route::Virtual => "its agent".into(),
                Route::RemoteShell | Route::Srun => program,
            },
            site,
            executable: starter.executable.clone(),
            errors: Some(errors),
            complaint: Vec::new(),
        })
    }

    pub fn name(&self) -> &str {
        &self.site.host.name
    }

    pub fn post(&mut self, parcel: &Parcel<Down>) {
        if let Some(link) = &mut self.link {
            link.post(parcel);
            link.flush();
        }
    }

    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let errors = self.errors.iter().map(|fd| PollFd::new(fd, PollFlags::IN));
        self.link.iter().flat_map(Link::interests).chain(errors)
    }

    /// Keeps the end of what ssh, srun and login scripts print, and says whether there was more.
    pub fn read_errors(&mut self) -> bool {
        let mut buffer = [0; 16 << 10];
        match self.errors.as_ref().map(|fd| read(fd, &mut buffer)) {
            None | Some(Err(Errno::AGAIN | Errno::INTR)) => {}
            Some(Ok(0) | Err(_)) => self.errors = None,
            Some(Ok(len)) => {
                self.complaint.extend(&buffer[..len]);
                self.complaint
                    .drain(..self.complaint.len().saturating_sub(COMPLAINT_BYTES));
                return true;
            }
        }
        false
    }

    /// Closes the link. If no agent is there yet to notice, this ends the attempt to start one.
    pub fn hang_up(&mut self) {
        if self.link.take().is_some_and(|link| !link.is_greeted()) {
            self.kill();
        }
    }

    /// Gives the node up, and says why.
    pub fn lose(&mut self, why: Break) -> Error {
        let is_greeted = self.link.as_ref().is_some_and(Link::is_greeted);
        let cause = match why {
            Break::Closed => self.why_closed(is_greeted),
            Break::Silent(limit) if is_greeted => format!("it was silent for {limit:?}"),
            Break::Silent(limit) => {
                format!("{} got no answer in {limit:?}", self.program) + &self.complaint()
            }
            Break::Garbled => {
                "something else wrote to the link, such as a login script's background command"
                    .into()
            }
            Break::Version(theirs) => {
                format!(
                    "it has version {} of farside, but this is {VERSION}",
                    theirs.escape_debug()
                )
            }
        };
        self.link = None;
        self.kill();
        let verb = if self.is_ready {
            "lost"
        } else {
            "cannot start"
        };
        Error::new(format!("{verb} node {}: {cause}", self.name()))
    }

    fn why_closed(&mut self, is_greeted: bool) -> String {
        let end = self.await_exit(Instant::now() + LAST_WORDS);
        let program = &self.program;
        let signal = end.as_ref().and_then(WaitIdStatus::terminating_signal);
        let cause = match (end.and_then(|end| end.exit_status()), signal) {
            (Some(NOT_INSTALLED), _) if !is_greeted => format!(
                "farside is not installed there, neither as {} nor in PATH",
                self.executable.display()
            ),
            (Some(status), _) => format!("{program} exited with status {status}"),
            (_, Some(signal)) => format!("{program} was killed by {}", signals::describe(signal)),
            _ => format!("{program} closed the link"),
        };
        cause + &self.complaint()
    }

    /// The last lines of standard error, each after a newline and an indent.
    fn complaint(&mut self) -> String {
        // A pipe holds no more than this.
        (0..4).all(|_| self.read_errors());
        let text = String::from_utf8_lossy(&self.complaint);
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.map(|line| format!("\n  {line}")).collect()
    }

    pub fn await_exit(&self, until: Instant) -> Option<WaitIdStatus> {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        loop {
            match waitid(WaitId::Pid(Pid::from_child(&self.process)), peek) {
                Ok(None) if Instant::now() < until => thread::sleep(Duration::from_millis(1)),
                end => return end.ok().flatten(),
            }
        }
    }

    /// A local supervisor has a group of its own, and survives this to clean up.
    fn kill(&self) {
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        if self.await_exit(Instant::now()).is_none() {
            self.kill();
        }
        let _ = self.process.wait();
    }
}
