//! The launcher's standard input, in a form that can be read without blocking.

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionbio, read};
use rustix::stdio::stdin;
use std::io::{self, IsTerminal, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::thread;
use std::time::Duration;

/// How often a job in the background looks whether it may read the terminal again.
const BACKGROUND_PAUSE: Duration = Duration::from_millis(200);

/// Other processes share the real descriptor and its mode, so a thread copies it to a pipe.
pub fn open() -> io::Result<OwnedFd> {
    let (reader, writer) = io::pipe()?;
    ioctl_fionbio(&reader, true)?;
    thread::Builder::new().spawn(|| copy(writer))?;
    Ok(reader.into())
}

fn copy(mut pipe: PipeWriter) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match read(stdin(), &mut buffer[..]) {
            Ok(0) => return Ok(()),
            Ok(len) => pipe.write_all(&buffer[..len])?,
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], None)),
            Err(Errno::IO) if stdin().is_terminal() => thread::sleep(BACKGROUND_PAUSE),
            Err(errno) => return Err(errno.into()),
        }
    }
}
