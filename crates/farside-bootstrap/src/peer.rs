//! Other processes on this node, which are not this one's children.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::io;
use std::os::fd::{AsFd, RawFd};
use std::time::Duration;

/// Who is at the other end of a Unix socket, according to the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Credentials {
    /// 0 for a process outside this pid namespace, which rustix's type can't hold.
    pub process: u32,
    pub user: u32,
}

impl Credentials {
    pub fn of_peer(socket: RawFd) -> io::Result<Self> {
        let mut peer = libc::ucred {
            pid: 0,
            uid: 0,
            gid: 0,
        };
        let mut len = size_of_val(&peer) as libc::socklen_t;
        let (level, option) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
        // SAFETY: the kernel writes at most `len` bytes, and refuses a number that is no socket.
        if unsafe { libc::getsockopt(socket, level, option, (&raw mut peer).cast(), &mut len) } != 0
        {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            process: peer.pid as u32,
            user: peer.uid,
        })
    }
}

/// Whether `fd` becomes readable or hangs up within `limit`. A signal may cut the wait short.
pub(crate) fn is_readable(fd: impl AsFd, limit: Duration) -> bool {
    let limit = Timespec::try_from(limit).ok();
    poll(&mut [PollFd::new(&fd, PollFlags::IN)], limit.as_ref()).is_ok_and(|ready| ready > 0)
}

/// Blocks until `process` has ended.
pub fn await_exit(process: u32) {
    // Valgrind warns about system calls that it doesn't know, and this may be one.
    let pidfd = Pid::from_raw(process as i32)
        .filter(|_| !farside_sys::limits::under_valgrind())
        .and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
    if pidfd.is_some_and(|fd| farside_sys::process::first_ready(&[fd.as_fd()]).is_some()) {
        return;
    }
    while farside_sys::process::is_alive(process) {
        std::thread::sleep(Duration::from_millis(100));
    }
}
