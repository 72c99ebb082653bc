//! Carries the PEs' output to the launcher's, a whole line at a time.
//!
//! A thread of its own does the writing, so a slow reader holds back the PEs that write but never
//! the supervisor.

mod backlog;
mod channel;
mod lines;
mod pump;
mod sink;

pub use channel::{Shape, pipe};

use crate::poller::is_hung_up;
use lines::Merger;
use pump::{Inlet, Pump};
use rustix::event::{EventfdFlags, eventfd};
use rustix::fs::{FileType, fstat};
use rustix::stdio::{stderr, stdin, stdout};
use sink::{Pace, Sink};
use std::io::{self, IsTerminal, PipeReader, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

/// The PEs' streams, while they are being opened.
pub struct Streams {
    opener: Opener,
    inlets: Vec<Inlet>,
}

#[derive(Clone, Copy)]
struct Opener {
    tagged: bool,
    shape: Shape,
    direct: bool,
}

impl Opener {
    /// Standard output and, unless that is the same file, standard error.
    fn sinks(self) -> impl Iterator<Item = BorrowedFd<'static>> {
        let error = (!self.shape.is_one_file).then(stderr);
        [stdout()].into_iter().chain(error)
    }

    fn error_sink(self) -> usize {
        self.sinks().count() - 1
    }

    fn for_pe(self, pe: u32, inlets: &mut Vec<Inlet>) -> io::Result<Option<[OwnedFd; 2]>> {
        if self.direct {
            return Ok(None);
        }
        let inlet = |reader, merger, sink| Inlet {
            reader,
            merger,
            tag: if self.tagged {
                format!("[{pe}] ")
            } else {
                String::new()
            },
            may_prompt: pe == 0 && is_live(stdin()) && is_live(sink),
        };
        let (out_reader, out) = self.shape.open_output()?;
        let (error_reader, error) = channel::pipe()?;
        inlets.push(inlet(out_reader, 0, stdout()));
        inlets.push(inlet(error_reader, self.error_sink(), stderr()));
        Ok(Some([out, error]))
    }

    fn for_node(self, may_prompt: bool, inlets: &mut Vec<Inlet>) -> io::Result<Vec<OwnedFd>> {
        let mut writers = Vec::new();
        for (merger, sink) in self.sinks().enumerate() {
            let (reader, writer) = channel::pipe()?;
            inlets.push(Inlet {
                reader,
                merger,
                tag: String::new(),
                may_prompt: may_prompt && is_live(stdin()) && is_live(sink),
            });
            writers.push(writer);
        }
        Ok(writers)
    }
}

impl Streams {
    /// A `lone` PE has nobody to mix with, so it writes for itself.
    pub fn new(lone: bool, tagged: bool) -> Self {
        Self {
            opener: Opener {
                tagged,
                shape: Shape::of_this_process(),
                direct: lone && !tagged,
            },
            inlets: Vec::new(),
        }
    }

    /// Makes the standard output and error of a PE, unless it should inherit ours.
    pub fn open(&mut self, pe: u32) -> io::Result<Option<[OwnedFd; 2]>> {
        self.opener.for_pe(pe, &mut self.inlets)
    }

    /// Makes pipes for a whole node's standard output and, unless that is the same file, error.
    pub fn open_for_node(&mut self, holds_pe_0: bool) -> io::Result<Vec<OwnedFd>> {
        self.opener.for_node(holds_pe_0, &mut self.inlets)
    }

    pub fn forward(mut self) -> io::Result<Forwarder> {
        let (reader, messages) = channel::pipe()?;
        self.inlets.push(Inlet {
            reader,
            merger: self.opener.error_sink(),
            tag: String::new(),
            may_prompt: false,
        });
        let pace = Arc::<Pace>::default();
        let merger = |fd: BorrowedFd<'static>| Merger::new(Sink::new(fd, &pace), fd.is_terminal());
        let mergers = self.opener.sinks().map(merger).collect();
        let (latecomers, receiver) = mpsc::channel();
        let doorbell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let pump = Pump::new(self.inlets, mergers, receiver, doorbell.try_clone()?)?;
        let (done, running) = io::pipe()?;
        let thread = thread::Builder::new().spawn(move || {
            let _running = running;
            pump.run()
        })?;
        Ok(Forwarder {
            opener: self.opener,
            latecomers,
            doorbell,
            messages: Some(messages.into()),
            done,
            pace,
            thread,
        })
    }
}

/// Whether somebody may be at the other end as the job runs.
fn is_live(fd: BorrowedFd<'_>) -> bool {
    let kind = fstat(fd).map(|stat| FileType::from_raw_mode(stat.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket)) || fd.is_terminal()
}

/// Whether the reader of our standard output or error has left.
pub fn reader_is_gone() -> bool {
    is_hung_up(stdout()) || is_hung_up(stderr())
}

/// The supervisor's handle on the thread that forwards.
pub struct Forwarder {
    opener: Opener,
    /// Streams that are opened while the thread runs. The doorbell tells it of them.
    latecomers: mpsc::Sender<Vec<Inlet>>,
    doorbell: OwnedFd,
    messages: Option<io::PipeWriter>,
    done: PipeReader,
    pace: Arc<Pace>,
    thread: JoinHandle<io::Result<bool>>,
}

impl Forwarder {
    /// Like [`Streams::open`], for a replacement.
    pub fn open(&self, pe: u32) -> io::Result<Option<[OwnedFd; 2]>> {
        self.admit(|inlets| self.opener.for_pe(pe, inlets))
    }

    /// Like [`Streams::open_for_node`], for a restarted node.
    pub fn open_for_node(&self) -> io::Result<Vec<OwnedFd>> {
        self.admit(|inlets| self.opener.for_node(false, inlets))
    }

    /// Makes a pipe to standard error, for the lines of a tool.
    pub fn open_for_tool(&self) -> io::Result<OwnedFd> {
        self.admit(|inlets| {
            let (reader, writer) = channel::pipe()?;
            inlets.push(Inlet {
                reader,
                merger: self.opener.error_sink(),
                tag: String::new(),
                may_prompt: false,
            });
            Ok(writer)
        })
    }

    fn admit<T>(&self, open: impl FnOnce(&mut Vec<Inlet>) -> io::Result<T>) -> io::Result<T> {
        let mut inlets = Vec::new();
        let writers = open(&mut inlets)?;
        // If the thread has failed, the writers get `SIGPIPE` like all others.
        let _ = self.latecomers.send(inlets);
        rustix::io::write(&self.doorbell, &1u64.to_ne_bytes())?;
        Ok(writers)
    }
    /// Prints whole lines between the PEs' lines.
    pub fn write(&mut self, lines: &str) {
        if let Some(messages) = &mut self.messages {
            // This fails only if standard error has.
            let _ = messages.write_all(lines.as_bytes());
        }
    }

    pub fn reader_is_slow(&self) -> bool {
        self.pace.is_slow()
    }

    /// Tells the thread that no more will be written. The descriptor is readable once it is done.
    pub fn finish(&mut self) -> BorrowedFd<'_> {
        self.messages = None;
        self.done.as_fd()
    }

    /// Says whether the output was written for as long as it had a reader.
    pub fn join(self) -> io::Result<bool> {
        let outcome = self.thread.join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
