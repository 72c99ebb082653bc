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
use pump::{Pump, Stream};
use rustix::fs::{FileType, fstat};
use rustix::stdio::{stderr, stdin, stdout};
use sink::{Pace, Sink};
use std::io::{self, IsTerminal, PipeReader, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

/// The PEs' streams, while they are being opened.
pub struct Streams {
    /// For standard output and, unless that is the same file, standard error.
    mergers: Vec<Merger<Sink>>,
    streams: Vec<Stream>,
    pace: Arc<Pace>,
    tagged: bool,
    shape: Shape,
    direct: bool,
}

impl Streams {
    /// A `lone` PE has nobody to mix with, so it writes for itself.
    pub fn new(lone: bool, tagged: bool) -> Self {
        let shape = Shape::of_this_process();
        let sinks = [stdout()]
            .into_iter()
            .chain((!shape.is_one_file).then(stderr));
        let pace = Arc::<Pace>::default();
        let merger = |fd: BorrowedFd<'static>| Merger::new(Sink::new(fd, &pace), fd.is_terminal());
        Self {
            mergers: sinks.map(merger).collect(),
            streams: Vec::new(),
            pace,
            tagged,
            shape,
            direct: lone && !tagged,
        }
    }

    /// Makes the standard output and error of a PE, unless it should inherit ours.
    pub fn open(&mut self, pe: u32) -> io::Result<Option<[OwnedFd; 2]>> {
        if self.direct {
            return Ok(None);
        }
        let tag = if self.tagged {
            format!("[{pe}] ")
        } else {
            String::new()
        };
        let may_prompt = |sink| pe == 0 && is_live(stdin()) && is_live(sink);
        let (out_reader, out) = self.shape.open_output()?;
        let (error_reader, error) = channel::pipe()?;
        self.add(out_reader, 0, &tag, may_prompt(stdout()));
        self.add(
            error_reader,
            self.mergers.len() - 1,
            &tag,
            may_prompt(stderr()),
        );
        Ok(Some([out, error]))
    }

    /// Makes pipes for a whole node's standard output and, unless that is the same file, error.
    pub fn open_for_node(&mut self, holds_pe_0: bool) -> io::Result<Vec<OwnedFd>> {
        let mut writers = Vec::new();
        for (merger, sink) in (0..self.mergers.len()).zip([stdout(), stderr()]) {
            let (reader, writer) = channel::pipe()?;
            self.add(
                reader,
                merger,
                "",
                holds_pe_0 && is_live(stdin()) && is_live(sink),
            );
            writers.push(writer);
        }
        Ok(writers)
    }

    fn add(&mut self, reader: OwnedFd, merger: usize, tag: &str, may_prompt: bool) {
        self.streams.push(Stream {
            reader: Some(reader),
            merger,
            source: self.mergers[merger].add_source(tag, may_prompt),
        });
    }

    pub fn forward(mut self) -> io::Result<Forwarder> {
        let (reader, messages) = channel::pipe()?;
        self.add(reader, self.mergers.len() - 1, "", false);
        let pump = Pump::new(self.streams, self.mergers)?;
        let (done, running) = io::pipe()?;
        let thread = thread::Builder::new().spawn(move || {
            let _running = running;
            pump.run()
        })?;
        Ok(Forwarder {
            messages: Some(messages.into()),
            done,
            pace: self.pace,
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
    messages: Option<io::PipeWriter>,
    done: PipeReader,
    pace: Arc<Pace>,
    thread: JoinHandle<io::Result<bool>>,
}

impl Forwarder {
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
