//! Signals as events. The launcher and the supervisor block them, and install no handler.

use libc::c_int;
use std::os::fd::{FromRawFd, OwnedFd};
use std::time::{Duration, Instant};
use std::{io, mem, ptr};

/// Signals that ask a job to end.
pub const INTERRUPTS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
/// Signals that suspend a job.
pub const STOPS: [c_int; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];
/// Signals that the launcher passes on as they are.
pub const RELAYED: [c_int; 6] = [
    libc::SIGINT,
    libc::SIGTERM,
    libc::SIGHUP,
    libc::SIGQUIT,
    libc::SIGUSR1,
    libc::SIGUSR2,
];

/// An interrupt that comes again this soon is the same request. `timeout`, for one, signals both
/// its child and its process group.
const ECHO: Duration = Duration::from_millis(50);

/// Remembers the latest signal, if it was an interrupt.
#[derive(Default)]
pub struct Echoes(Option<(c_int, Instant)>);

impl Echoes {
    pub fn is_echo(&mut self, signal: c_int) -> bool {
        let is_echo = self
            .0
            .is_some_and(|(last, at)| last == signal && at.elapsed() < ECHO);
        if !is_echo {
            self.0 = INTERRUPTS
                .contains(&signal)
                .then(|| (signal, Instant::now()));
        }
        is_echo
    }
}

#[derive(Clone, Copy)]
pub struct SignalSet(libc::sigset_t);

impl SignalSet {
    pub fn of(signals: &[c_int]) -> Self {
        // SAFETY: a set is plain bits, which `sigemptyset` initializes.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigemptyset(&mut set);
            for &signal in signals {
                libc::sigaddset(&mut set, signal);
            }
            Self(set)
        }
    }

    /// Every signal that the launcher acts on.
    pub fn watched() -> Self {
        Self::of(&[&RELAYED[..], &STOPS, &[libc::SIGCHLD]].concat())
    }

    /// Blocks these signals too, and gives the mask as it was.
    pub fn block(&self) -> Self {
        self.change_mask(libc::SIG_BLOCK)
    }

    /// Blocks these signals and no others.
    pub fn set_as_mask(&self) {
        self.change_mask(libc::SIG_SETMASK);
    }

    fn change_mask(&self, how: c_int) -> Self {
        let mut before = Self::of(&[]);
        // SAFETY: both sets are valid.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }

    /// Takes one of these signals, which must be blocked, waiting for it up to `timeout`.
    pub fn take(&self, timeout: Option<Duration>) -> Option<c_int> {
        let timeout = timeout.map(|timeout| libc::timespec {
            tv_sec: timeout.as_secs() as _,
            tv_nsec: timeout.subsec_nanos() as _,
        });
        let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: the set is valid, and the other two pointers may be null.
        let signal = unsafe { libc::sigtimedwait(&self.0, ptr::null_mut(), timeout) };
        (signal > 0).then_some(signal)
    }

    pub fn discard_pending(&self) {
        while self.take(Some(Duration::ZERO)).is_some() {}
    }

    /// A descriptor that is readable while one of these signals is pending.
    pub fn descriptor(&self) -> io::Result<OwnedFd> {
        // SAFETY: the set is valid.
        match unsafe { libc::signalfd(-1, &self.0, libc::SFD_CLOEXEC) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, so nothing else owns it.
            fd => Ok(unsafe { OwnedFd::from_raw_fd(fd) }),
        }
    }
}

pub fn ignore(signal: c_int) {
    // SAFETY: this installs no code.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn restore_default(signal: c_int) {
    // SAFETY: this installs no code.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

/// Lets a blocked stop signal have its usual effect, and returns when the process continues.
pub fn stop_self(signal: c_int) {
    // SAFETY: `raise` touches no memory.
    unsafe { libc::raise(signal) };
    let mask = SignalSet::of(&[signal]).change_mask(libc::SIG_UNBLOCK);
    mask.set_as_mask();
}

/// Names a signal, as in "SIGSEGV (signal 11)".
pub fn describe(signal: c_int) -> String {
    macro_rules! by_name {
        ($($name:ident)*) => {
            match signal {
                $(libc::$name => format!("{} (signal {signal})", stringify!($name)),)*
                _ => format!("signal {signal}"),
            }
        };
    }
    by_name!(
        SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2
        SIGPIPE SIGALRM SIGTERM SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGIO SIGPWR SIGSYS
    )
}
