//! The C library's view of this process: its streams, exit handlers, forks and environment.

use crate::settings::Variable;
use rustix::event::{PollFd, PollFlags, poll};
use std::ffi::{CString, c_int, c_void};
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

/// How long another thread may keep writing to a stream. `exit` then flushes it without the lock.
const BUSY_STREAM_PATIENCE: Duration = Duration::from_millis(500);

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn ftrylockfile(stream: *mut libc::FILE) -> c_int;
    fn __fwriting(stream: *mut libc::FILE) -> c_int;
    fn _IO_list_lock();
    fn _IO_list_unlock();
    fn _IO_iter_begin() -> *mut c_void;
    fn _IO_iter_end() -> *mut c_void;
    fn _IO_iter_next(position: *mut c_void) -> *mut c_void;
    fn _IO_iter_file(position: *mut c_void) -> *mut libc::FILE;
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Makes C's standard output behave as on a terminal, although it is a pipe to the launcher.
pub fn line_buffer_stdout() {
    // SAFETY: the stream is valid, and the library supplies the buffer.
    unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0) };
}

/// Flushes every C stream, for a process that is about to end. They stay locked, so that no other
/// thread can tear or repeat a line. `fflush(NULL)` would wait for ever behind a blocked reader.
pub fn flush_for_exit() {
    // SAFETY: this is glibc's own walk over its streams, under the lock that keeps them open.
    unsafe {
        _IO_list_lock();
        let mut position = _IO_iter_begin();
        while position != _IO_iter_end() {
            let (stream, start) = (_IO_iter_file(position), Instant::now());
            while __fwriting(stream) != 0 && start.elapsed() < BUSY_STREAM_PATIENCE {
                if ftrylockfile(stream) == 0 {
                    libc::fflush(stream);
                    break;
                }
                std::thread::yield_now();
            }
            position = _IO_iter_next(position);
        }
        _IO_list_unlock();
    }
}

/// Exits as C's `exit` does, running the program's handlers.
pub fn exit(status: u8) -> ! {
    // SAFETY: the call has no preconditions.
    unsafe { libc::exit(status.into()) }
}

/// Exits without running any handler.
pub fn exit_now(status: u8) -> ! {
    // SAFETY: the call has no preconditions.
    unsafe { libc::_exit(status.into()) }
}

/// Writes to standard error in one piece, with no lock that a crashed thread could hold.
pub fn write_error(text: &str) {
    let mut rest = text.as_bytes();
    // SAFETY: if the program has closed its standard error, the write merely fails.
    let stderr = unsafe { BorrowedFd::borrow_raw(libc::STDERR_FILENO) };
    while let Ok(written @ 1..) = rustix::io::retry_on_intr(|| rustix::io::write(stderr, rest)) {
        rest = &rest[written..];
    }
}

/// Calls `handler` with the status when the program exits, before handlers registered earlier.
pub fn at_exit(handler: extern "C" fn(c_int, *mut c_void)) {
    // SAFETY: the handler has the signature that `on_exit` calls, and ignores its argument.
    unsafe { on_exit(handler, std::ptr::null_mut()) };
}

/// Calls `before` ahead of each `fork`, and one of the others after it.
pub fn at_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: the handlers are safe functions.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// Empties an environment variable in place. Unlike `unsetenv`, this moves nothing that another
/// thread might be reading.
pub fn blank_variable(variable: Variable) {
    let Ok(name) = CString::new(variable.name) else {
        return;
    };
    // SAFETY: `getenv` gives null or a string in writable memory, with room for its terminator.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        if !value.is_null() {
            value.write(0);
        }
    }
}

/// Keeps a descriptor from the programs that this process starts.
pub fn close_on_exec(fd: BorrowedFd<'_>) {
    // This fails only for a descriptor that is closed already.
    let _ = rustix::io::fcntl_setfd(fd, rustix::io::FdFlags::CLOEXEC);
}

/// Closes a descriptor behind its owner's back.
///
/// # Safety
/// The owner must never use or drop it again.
pub unsafe fn close(fd: BorrowedFd<'_>) {
    // SAFETY: the caller vouches for it.
    unsafe { rustix::io::close(std::os::fd::AsRawFd::as_raw_fd(&fd)) }
}

pub fn is_alive(process: u32) -> bool {
    rustix::process::Pid::from_raw(process as i32)
        .is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok())
}

/// Blocks until one of `fds` is readable or hung up, and returns its index. Gives `None` if the
/// program has closed it.
pub fn first_ready(fds: &[BorrowedFd<'_>]) -> Option<usize> {
    let mut polled: Vec<_> = fds
        .iter()
        .map(|fd| PollFd::new(fd, PollFlags::IN))
        .collect();
    rustix::io::retry_on_intr(|| poll(&mut polled, None)).ok()?;
    let index = polled.iter().position(|fd| !fd.revents().is_empty())?;
    (!polled[index].revents().contains(PollFlags::NVAL)).then_some(index)
}

/// Runs `body` between two steps of the program, which may be about to read `errno`.
#[inline]
pub fn keeping_errno(body: impl FnOnce()) {
    // SAFETY: the address is that of this thread's `errno`.
    unsafe {
        let errno = libc::__errno_location();
        let before = *errno;
        body();
        *errno = before;
    }
}
