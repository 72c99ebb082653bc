//! The launcher's standard output or error, and how well its reader keeps up.

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A write that takes this long has waited for the reader.
const SLOW_WRITE: Duration = Duration::from_millis(50);
/// A reader counts as slow for this long after such a write.
const RECOVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Pace(Mutex<Writes>);

#[derive(Default)]
struct Writes {
    current_began: Option<Instant>,
    slow_one_ended: Option<Instant>,
}

impl Writes {
    fn is_blocked(&self) -> bool {
        self.current_began
            .is_some_and(|began| began.elapsed() > SLOW_WRITE)
    }
}

impl Pace {
    pub fn is_slow(&self) -> bool {
        let writes = self.writes();
        writes.is_blocked()
            || writes
                .slow_one_ended
                .is_some_and(|at| at.elapsed() < RECOVERY)
    }

    fn time<T>(&self, write: impl FnOnce() -> T) -> T {
        self.writes().current_began = Some(Instant::now());
        let outcome = write();
        let mut writes = self.writes();
        if writes.is_blocked() {
            writes.slow_one_ended = Some(Instant::now());
        }
        writes.current_began = None;
        outcome
    }

    fn writes(&self) -> MutexGuard<'_, Writes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Sink {
    fd: BorrowedFd<'static>,
    pace: Arc<Pace>,
}

impl Sink {
    pub fn new(fd: BorrowedFd<'static>, pace: &Arc<Pace>) -> Self {
        let pace = Arc::clone(pace);
        Self { fd, pace }
    }
}

impl Write for Sink {
    /// Blocks even if whoever shares the descriptor has made it non-blocking.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pace.time(|| {
            loop {
                match rustix::io::write(self.fd, bytes) {
                    Err(Errno::AGAIN) => poll(&mut [PollFd::new(&self.fd, PollFlags::OUT)], None)?,
                    outcome => return Ok(outcome?),
                };
            }
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
