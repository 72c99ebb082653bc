//! A last word before a fatal signal ends the process.

use crate::mapping::Mapping;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

/// A fatal signal that the process has raised against itself.
pub struct Crash {
    pub signal: u8,
    /// Its name and meaning.
    pub name: &'static str,
    /// The instruction that it interrupted.
    pub instruction: Option<usize>,
}

const SIGNALS: [(c_int, &str); 5] = [
    (libc::SIGSEGV, "SIGSEGV (segmentation fault)"),
    (libc::SIGBUS, "SIGBUS (bus error)"),
    (libc::SIGFPE, "SIGFPE (arithmetic error)"),
    (libc::SIGILL, "SIGILL (illegal instruction)"),
    (libc::SIGABRT, "SIGABRT (abort)"),
];

/// Reading debug information allocates, which hangs if the crash was inside the allocator.
const SECONDS_TO_REPORT: libc::time_t = 3;
const STACK_BYTES: usize = 512 << 10;

static REPORT: OnceLock<fn(&Crash)> = OnceLock::new();

/// Calls `report` on a crash, and then lets the signal take its course. Signals that the program
/// or a sanitizer already handles are left to it.
pub fn on_crash(report: fn(&Crash)) {
    if REPORT.set(report).is_err() {
        return;
    }
    // SAFETY: the structures are valid when zeroed, the handler has the SA_SIGINFO signature, and
    // the stack is never unmapped.
    unsafe {
        // A stack of its own lets the handler report an overflow of this thread's.
        let mut stack: libc::stack_t = std::mem::zeroed();
        libc::sigaltstack(std::ptr::null(), &mut stack);
        if stack.ss_flags & libc::SS_DISABLE != 0
            && let Ok(memory) = Mapping::private(STACK_BYTES)
        {
            stack = libc::stack_t {
                ss_sp: memory.start() as _,
                ss_flags: 0,
                ss_size: STACK_BYTES,
            };
            libc::sigaltstack(&stack, std::ptr::null_mut());
            std::mem::forget(memory);
        }
        for (signal, _) in SIGNALS {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            if action.sa_sigaction == libc::SIG_DFL {
                action.sa_sigaction = handle as *const () as usize;
                action.sa_flags =
                    libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND | libc::SA_NODEFER;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }
}

extern "C" fn handle(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    raise_later(signal);
    if let (Some(report), Some(&(_, name))) =
        (REPORT.get(), SIGNALS.iter().find(|known| known.0 == signal))
    {
        // SAFETY: the kernel passes the interrupted thread's context.
        let instruction = instruction(unsafe { &*context.cast() });
        report(&Crash {
            signal: signal as u8,
            name,
            instruction,
        });
    }
    // SAFETY: restoring the default action and raising a signal have no preconditions.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

fn raise_later(signal: c_int) {
    // SAFETY: the structures are valid when zeroed and outlive the calls. These are the bare
    // system calls, because the library's wrappers may allocate.
    unsafe {
        let (mut event, mut delay): (libc::sigevent, libc::itimerspec) = std::mem::zeroed();
        event.sigev_notify = libc::SIGEV_SIGNAL;
        event.sigev_signo = signal;
        delay.it_value.tv_sec = SECONDS_TO_REPORT;
        let mut timer: c_int = 0;
        if libc::syscall(
            libc::SYS_timer_create,
            libc::CLOCK_MONOTONIC,
            &raw const event,
            &raw mut timer,
        ) == 0
        {
            libc::syscall(libc::SYS_timer_settime, timer, 0, &raw const delay, 0usize);
        }
    }
}

pub(crate) fn instruction(context: &libc::ucontext_t) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    return Some(context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize);
    #[cfg(target_arch = "aarch64")]
    return Some(context.uc_mcontext.pc as usize);
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    None
}
