//! What a PE writes to. Each function gives our end, which never blocks, and then the PE's.

use rustix::io::ioctl_fionbio;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};
use std::io::{self, IsTerminal};
use std::os::fd::{BorrowedFd, OwnedFd};

pub fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    ioctl_fionbio(&reader, true)?;
    Ok((reader.into(), writer.into()))
}

/// A terminal if `sink` is one and the system has one to spare, so that the C library flushes
/// each line as it would without us. Otherwise a pipe.
pub fn like(sink: BorrowedFd<'_>) -> io::Result<(OwnedFd, OwnedFd)> {
    if sink.is_terminal() {
        terminal(sink).or_else(|_| pipe())
    } else {
        pipe()
    }
}

fn terminal(model: BorrowedFd<'_>) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = openpt(flags)?;
    unlockpt(&ours)?;
    let theirs = ioctl_tiocgptpeer(&ours, flags)?;
    // The real terminal translates newlines, so this one must not.
    let mut modes = tcgetattr(&theirs)?;
    modes.make_raw();
    tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    tcsetwinsize(&theirs, tcgetwinsize(model)?)?;
    ioctl_fionbio(&ours, true)?;
    Ok((ours, theirs))
}
