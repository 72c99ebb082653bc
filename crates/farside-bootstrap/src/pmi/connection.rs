//! A PMI-1 socket that two libraries take turns to use.

use super::wire::{Line, Lines};
use crate::launcher::locked;
use crate::peer::is_readable;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags, recv, send};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub(super) struct Connection {
    socket: OwnedFd,
    received: Mutex<Lines>,
}

/// The right to the next reply.
pub(super) struct Turn<'a> {
    connection: &'a Connection,
    received: MutexGuard<'a, Lines>,
}

impl Connection {
    pub fn new(socket: OwnedFd) -> Self {
        Self {
            socket,
            received: Mutex::default(),
        }
    }

    /// Anything that has a reply needs a [`Turn`] first.
    pub fn send(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[retry_on_intr(|| send(&self.socket, bytes, SendFlags::NOSIGNAL))?..];
        }
        Ok(())
    }

    pub fn turn(&self) -> Turn<'_> {
        Turn {
            connection: self,
            received: locked(&self.received),
        }
    }

    /// Gives up after `limit`, since MPI may be in a barrier that never ends.
    pub fn turn_within(&self, limit: Duration) -> io::Result<Turn<'_>> {
        let start = Instant::now();
        loop {
            if let Ok(received) = self.received.try_lock() {
                return Ok(Turn {
                    connection: self,
                    received,
                });
            }
            if start.elapsed() >= limit {
                return Err(io::Error::other("MPI is using the connection"));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Turn<'_> {
    /// The next line, if it arrives within `limit`.
    pub fn receive(&mut self, limit: Duration) -> io::Result<Option<Line>> {
        let start = Instant::now();
        loop {
            if let Some(line) = self.received.take()? {
                return Ok(Some(line));
            }
            if !is_readable(self.connection, limit.saturating_sub(start.elapsed())) {
                if start.elapsed() >= limit {
                    return Ok(None);
                }
                continue;
            }
            let mut bytes = [0; 2048];
            match recv(self.connection, &mut bytes, RecvFlags::DONTWAIT) {
                Ok((0, _)) => return Err(io::Error::other("the connection was closed")),
                Ok((len, _)) => self.received.feed(&bytes[..len]),
                Err(Errno::INTR | Errno::AGAIN) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}
