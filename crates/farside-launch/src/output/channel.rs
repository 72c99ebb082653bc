//! What a PE writes to. Each function gives our end, which never blocks, and then the PE's.

use rustix::fs::fstat;
use rustix::io::ioctl_fionbio;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::stdio::{stderr, stdout};
use rustix::termios::{OptionalActions, Winsize, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};
use serde::{Deserialize, Serialize};
use std::io::{self};
use std::os::fd::OwnedFd;

pub fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    ioctl_fionbio(&reader, true)?;
    Ok((reader.into(), writer.into()))
}

/// What a process's standard output and error are like.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Shape {
    /// The rows and columns of standard output, if it is a terminal.
    terminal: Option<(u16, u16)>,
    pub is_one_file: bool,
}

impl Shape {
    pub fn of_this_process() -> Self {
        let identity = |fd| fstat(fd).ok().map(|stat| (stat.st_dev, stat.st_ino));
        Self {
            terminal: tcgetwinsize(stdout())
                .ok()
                .map(|size| (size.ws_row, size.ws_col)),
            is_one_file: identity(stdout()) == identity(stderr()),
        }
    }

    /// A terminal if standard output is one and the system has one to spare, so that the C library
    /// flushes each line as it would without us. Otherwise a pipe.
    pub fn open_output(self) -> io::Result<(OwnedFd, OwnedFd)> {
        self.terminal
            .and_then(|size| terminal(size).ok())
            .map_or_else(pipe, Ok)
    }
}

fn terminal((ws_row, ws_col): (u16, u16)) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = openpt(flags)?;
    unlockpt(&ours)?;
    let theirs = ioctl_tiocgptpeer(&ours, flags)?;
    // The real terminal translates newlines, so this one must not.
    let mut modes = tcgetattr(&theirs)?;
    modes.make_raw();
    tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    tcsetwinsize(
        &theirs,
        Winsize {
            ws_row,
            ws_col,
            ws_xpixel: 0,
            ws_ypixel: 0,
        },
    )?;
    ioctl_fionbio(&ours, true)?;
    Ok((ours, theirs))
}
