//! The C library's view of this process: its streams, exit handlers, forks and environment.

use rustix::event::{PollFd, PollFlags, poll};
use std::ffi::{CString, c_int, c_void};
use std::os::fd::BorrowedFd;

unsafe extern "C" {
    static stdin: *mut libc::FILE;
    static stdout: *mut libc::FILE;
    fn flockfile(stream: *mut libc::FILE);
    fn ftrylockfile(stream: *mut libc::FILE) -> c_int;
    fn funlockfile(stream: *mut libc::FILE);
    fn fcloseall() -> c_int;
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Makes C's standard output behave as on a terminal, although it is a pipe to the launcher.
pub fn line_buffer_stdout() {
    // SAFETY: the stream is valid, and the library supplies the buffer.
    unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0) };
}

/// Flushes every C stream, for a process that is about to end. Other threads that print to
/// standard output afterwards block, so that they can't tear or repeat a line.
pub fn flush_for_exit() {
    // SAFETY: the standard streams are valid. glibc's `fcloseall` only flushes, and unlike
    // `fflush` it doesn't wait for a thread that is blocked reading standard input.
    unsafe {
        if ftrylockfile(stdin) == 0 {
            libc::fflush(std::ptr::null_mut());
            funlockfile(stdin);
        } else {
            fcloseall();
        }
        flockfile(stdout);
        libc::fflush(stdout);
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
pub fn blank_variable(name: &str) {
    let Ok(name) = CString::new(name) else { return };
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
