//! Stopping the main thread for good, so that another can run the program's exit handlers.

use crate::crash::instruction;
use crate::image::find_object;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_millis(200);

static C_LIBRARY: OnceLock<Range<usize>> = OnceLock::new();
static HAS_HALTED: AtomicBool = AtomicBool::new(false);

/// Halts the main thread if it is computing, so that it never sees what destructors have freed.
/// It is left alone while it sleeps, and never halted in the C library, whose locks it might hold.
pub fn halt_main_thread() {
    let code = libc::fflush as *const () as usize;
    let library = find_object(|object| {
        object
            .segment_at(code)
            .filter(|_| object.path.file_name().is_some())
    });
    C_LIBRARY.get_or_init(|| library.unwrap_or(0..usize::MAX));
    let (main, signal, start) = (std::process::id(), libc::SIGRTMAX() - 1, Instant::now());
    let is_running = || {
        let status = std::fs::read_to_string(format!("/proc/self/task/{main}/status"));
        status.is_ok_and(|status| status.lines().any(|line| line.starts_with("State:\tR")))
    };
    // SAFETY: the structure is valid when zeroed, and the handler has the SA_SIGINFO signature.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = halt as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(signal, &action, std::ptr::null_mut());
        while !HAS_HALTED.load(SeqCst) && start.elapsed() < PATIENCE && is_running() {
            libc::syscall(libc::SYS_tgkill, main, main, signal);
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

extern "C" fn halt(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted thread's context.
    let interrupted = instruction(unsafe { &*context.cast() });
    if interrupted
        .zip(C_LIBRARY.get())
        .is_some_and(|(at, library)| !library.contains(&at))
    {
        HAS_HALTED.store(true, SeqCst);
        loop {
            std::thread::sleep(Duration::from_secs(3600));
        }
    }
}
