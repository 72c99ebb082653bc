//! Handlers of active messages, which are the program's own code inside a call of the library.

use super::plain;
use super::recorder::{Recorder, record};

/// Runs a handler after its message, and before whatever learns that it has run.
#[cold]
#[inline(never)]
pub(crate) fn around_handler<T>(handler: impl FnOnce() -> T) -> T {
    plain::flush();
    record(Recorder::acquire_from_messages);
    let outcome = crate::observe::as_the_programs(handler);
    before_answer();
    outcome
}

/// A reply is a message too, and so is the end of a handler that a quiet waits for.
#[cold]
#[inline(never)]
pub(crate) fn before_answer() {
    plain::flush();
    record(Recorder::release_to_messages);
}
