//! Waiting for descriptors.

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, epoll, poll};
use rustix::io::Errno;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

const BATCH: usize = 64;

/// Reports readable descriptors in the order in which they became so.
pub struct Poller(OwnedFd);

#[derive(Clone, Copy)]
pub struct Ready {
    pub key: usize,
    /// Nothing more will be written.
    pub hung_up: bool,
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(epoll::CreateFlags::CLOEXEC)?))
    }

    pub fn add(&self, fd: impl AsFd, key: usize) -> io::Result<()> {
        let data = epoll::EventData::new_u64(key as u64);
        Ok(epoll::add(&self.0, fd, data, epoll::EventFlags::IN)?)
    }

    /// Closing a descriptor is not enough, since a PE that is starting may hold a copy.
    pub fn remove(&self, fd: impl AsFd) {
        // The only failure is that it was not there.
        let _ = epoll::delete(&self.0, fd);
    }

    /// Waits until something is ready or `deadline` passes. May return early with nothing.
    pub fn wait(&self, deadline: Option<Instant>) -> io::Result<Vec<Ready>> {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        let mut events = Vec::with_capacity(BATCH);
        match epoll::wait(&self.0, spare_capacity(&mut events), timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
        let ready = |epoll::Event { flags, data, .. }| Ready {
            key: data.u64() as usize,
            hung_up: flags.contains(epoll::EventFlags::HUP),
        };
        Ok(events.into_iter().map(ready).collect())
    }
}

/// Waits until one of `fds` is ready, for at most `limit`. May return early.
pub fn poll_for(fds: &mut [PollFd<'_>], limit: Duration) -> io::Result<()> {
    match poll(fds, Timespec::try_from(limit).ok().as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

/// Whether the other end of a pipe, socket or terminal has been closed.
pub fn is_hung_up(fd: impl AsFd) -> bool {
    let mut fds = [PollFd::new(&fd, PollFlags::empty())];
    poll(&mut fds, Some(&Timespec::default())) == Ok(1)
}
