//! Thin wrappers of system calls: sleeping and waking, time, random numbers and raw memory.

use crate::{Error, Result};
use rustix::event::{EventfdFlags, eventfd};
use rustix::mm::{self, MapFlags, ProtFlags};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::ptr::{null, null_mut};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

/// Ends other threads' sleep, until it is silenced.
pub(crate) struct Bell(RwLock<Option<Arc<OwnedFd>>>);

/// What ended a sleep.
pub(crate) struct Waking {
    pub rang: bool,
    pub readable: bool,
}

impl Bell {
    pub fn new() -> Result<Self> {
        let flags = EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK;
        eventfd(0, flags)
            .map(|fd| Self(RwLock::new(Some(Arc::new(fd)))))
            .map_err(|error| Error::system("eventfd", error))
    }

    fn fd(&self) -> Option<Arc<OwnedFd>> {
        let fd = self.0.read().unwrap_or_else(PoisonError::into_inner);
        fd.clone()
    }

    /// Rings for good, and frees the descriptor once no thread sleeps on it.
    pub fn close(&self) {
        self.ring();
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub fn ring(&self) {
        // It fails only if it is ringing already.
        let _ = self
            .fd()
            .map(|fd| rustix::io::write(fd, &1u64.to_ne_bytes()));
    }

    pub fn silence(&self) {
        // It fails only if it is silent already.
        let _ = self.fd().map(|fd| rustix::io::read(fd, &mut [0; 8]));
    }

    /// Sleeps until the bell rings, `other` is readable, a signal arrives or the time is up.
    pub fn sleep(&self, other: Option<RawFd>, limit: Duration) -> Waking {
        let Some(own) = self.fd() else {
            return Waking {
                rang: true,
                readable: false,
            };
        };
        let mut fds = [own.as_raw_fd(), other.unwrap_or(-1)].map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        });
        let limit = libc::timespec {
            tv_sec: limit.as_secs().min(i32::MAX as u64) as _,
            tv_nsec: limit.subsec_nanos().into(),
        };
        // SAFETY: The array is as long as stated. A closed descriptor only ends the sleep.
        unsafe { libc::ppoll(fds.as_mut_ptr(), 2, &limit, null()) };
        Waking {
            rang: fds[0].revents != 0,
            readable: fds[1].revents != 0,
        }
    }
}

pub(crate) fn random() -> Result<u64> {
    let mut bytes = [0; 8];
    let flags = rustix::rand::GetRandomFlags::empty();
    rustix::io::retry_on_intr(|| rustix::rand::getrandom(&mut bytes, flags))
        .map_err(|error| Error::system("getrandom", error))?;
    Ok(u64::from_ne_bytes(bytes))
}

/// Monotonic nanoseconds, at a fraction of the cost of arithmetic on `Instant`s.
#[inline(always)]
pub(crate) fn clock() -> u64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: There is room for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Lets this thread's sleeps end that much late. Zero restores the default.
pub(crate) fn set_timer_slack(slack: Duration) {
    let nanos = std::num::NonZeroU64::new(slack.as_nanos() as u64);
    // A refusal costs only speed.
    let _ = rustix::thread::set_current_timer_slack(nanos);
}

/// Pages of our own, which take no memory until they are touched.
pub(crate) struct Pages {
    pub start: *mut u8,
    pub len: usize,
}

impl Pages {
    pub fn new(len: usize) -> Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: The kernel chooses an unused address.
        let start = unsafe { mm::mmap_anonymous(null_mut(), len, access, MapFlags::PRIVATE) };
        let start = start.map_err(|error| Error::system("mapping the network's buffers", error))?;
        Ok(Self {
            start: start.cast(),
            len,
        })
    }

    /// Gives the pages back early. Nothing may use them afterwards.
    pub fn unmap(&mut self) {
        let len = std::mem::take(&mut self.len);
        if len > 0 {
            // SAFETY: The mapping is ours, and its users are gone.
            let _ = unsafe { mm::munmap(self.start.cast(), len) };
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        self.unmap();
    }
}
