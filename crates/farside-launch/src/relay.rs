//! The line from the launcher to a supervisor. It carries signals, and closes when the launcher
//! dies.

use rustix::process::Signal;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

/// A signal for the PEs.
#[derive(Clone, Copy, Debug)]
pub struct Relayed {
    pub signal: Signal,
    /// The launcher's whole process group has it already.
    pub reached_group: bool,
}

pub struct Sender(PipeWriter);
pub struct Receiver(PipeReader);

pub fn open() -> io::Result<(Sender, Receiver)> {
    let (reader, writer) = io::pipe()?;
    Ok((Sender(writer), Receiver(reader)))
}

impl Sender {
    pub fn send(&mut self, signal: i32, reached_group: bool) {
        // This fails only if the supervisor has exited, which the launcher is about to learn.
        let _ = self.0.write_all(&[signal as u8, reached_group.into()]);
    }
}

impl Receiver {
    /// The next signal, or nothing if the launcher is dead.
    pub fn receive(&mut self) -> Option<Relayed> {
        let mut message = [0; 2];
        self.0.read_exact(&mut message).ok()?;
        Some(Relayed {
            signal: Signal::from_named_raw(message[0].into())?,
            reached_group: message[1] != 0,
        })
    }
}

impl AsFd for Receiver {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
