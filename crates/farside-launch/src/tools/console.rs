//! How a sink prints.

use std::io::{self, PipeWriter, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The job's standard error.
#[derive(Clone, Default)]
pub struct Console(Arc<Mutex<Option<PipeWriter>>>);

impl Console {
    /// Prints whole lines, each with its newline, between the PEs' lines. A slow reader blocks it.
    pub fn print(&self, lines: &str) {
        // If standard error is broken, there is nowhere to say so.
        let _ = match &mut *self.pipe() {
            Some(pipe) => pipe.write_all(lines.as_bytes()),
            None => io::stderr().write_all(lines.as_bytes()),
        };
    }

    /// Prints through the thread that forwards the job's output or, given `None`, directly.
    pub(super) fn redirect(&self, pipe: Option<PipeWriter>) {
        *self.pipe() = pipe;
    }

    fn pipe(&self) -> MutexGuard<'_, Option<PipeWriter>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
