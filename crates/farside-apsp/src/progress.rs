//! A line of progress, on a terminal only.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(200);

pub struct Progress {
    terminal: Option<Box<dyn Write>>,
    start: Instant,
    next: Duration,
}

impl Progress {
    pub fn new(is_reporter: bool) -> Self {
        // Under oshrun only standard output can be a terminal.
        let terminal: Option<Box<dyn Write>> = match () {
            () if is_reporter && stderr().is_terminal() => Some(Box::new(stderr())),
            () if is_reporter && stdout().is_terminal() => Some(Box::new(stdout())),
            () => None,
        };
        Self {
            terminal,
            start: Instant::now(),
            next: Duration::ZERO,
        }
    }

    /// `earlier` sources were done before this began, and `taken` have been since.
    pub fn show(&mut self, earlier: usize, taken: usize, total: usize) {
        if self.terminal.is_none() || self.start.elapsed() < self.next {
            return;
        }
        let (elapsed, done) = (self.start.elapsed(), earlier + taken);
        self.next = elapsed + INTERVAL;
        let left = match elapsed.as_secs_f64() * (total - done) as f64 / taken as f64 {
            seconds if elapsed >= INTERVAL && taken > 0 => format!(", {seconds:.0} s left"),
            _ => String::new(),
        };
        let line = format!(
            "\r{done} of {total} sources ({}%){left}\x1b[K",
            done * 100 / total
        );
        self.print(&line);
    }

    fn print(&mut self, text: &str) {
        if let Some(terminal) = &mut self.terminal {
            // A terminal that has gone is no reason to stop.
            let _ = terminal
                .write_all(text.as_bytes())
                .and_then(|()| terminal.flush());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.print("\r\x1b[K");
    }
}
