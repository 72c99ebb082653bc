//! What the calling thread is in the middle of, which decides what it may do.

use crate::error::{Error, Result};
use farside_sys::biased::ThreadMark;
use std::cell::Cell;

pub(crate) struct Context {
    in_handler: Cell<bool>,
    /// Handler-safe locks and no-interrupt sections.
    holds: Cell<u32>,
}

thread_local! {
    static CONTEXT: Context = const { Context { in_handler: Cell::new(false), holds: Cell::new(0) } };
}

/// Keeps handlers off this thread, and forbids it to send or poll, until the matching release.
#[inline]
pub fn hold_handlers() {
    Context::with(|context| context.holds.set(context.holds.get() + 1));
}

#[inline]
pub fn release_handlers() {
    Context::with(|context| context.holds.set(context.holds.get().saturating_sub(1)));
}

#[inline]
pub fn is_in_handler() -> bool {
    Context::with(|context| context.in_handler.get())
}

#[inline]
pub(super) fn is_holding() -> bool {
    Context::with(|context| context.holds.get() != 0)
}

/// Checks that this thread may communicate. `action` completes "must not".
#[inline(always)]
pub(crate) fn check_free(action: &str) -> Result<()> {
    Context::with(|context| context.check_free(action))
}

/// Ends the handlers' turn on this thread, even if one of them panics.
struct Turn<'a>(&'a Context);

impl Drop for Turn<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.in_handler.set(false);
    }
}

impl Context {
    #[inline(always)]
    pub fn with<T>(body: impl FnOnce(&Self) -> T) -> T {
        // SAFETY: the variable has no destructor, so it lasts as long as the thread.
        body(unsafe { &*CONTEXT.with(std::ptr::from_ref) })
    }

    #[inline(always)]
    pub fn mark(&self) -> ThreadMark {
        // SAFETY: the only contexts are thread-local, and can't be shared.
        unsafe { ThreadMark::of(self) }
    }

    #[inline(always)]
    pub fn is_free(&self) -> bool {
        !self.in_handler.get() && self.holds.get() == 0
    }

    #[inline(always)]
    pub fn check_free(&self, action: &str) -> Result<()> {
        if self.is_free() {
            Ok(())
        } else {
            self.refuse(action)
        }
    }

    #[cold]
    fn refuse(&self, action: &str) -> Result<()> {
        Error::argument(match self.in_handler.get() {
            true => format!("a handler must not {action}: all that it may send is one reply"),
            false => format!(
                "a thread that holds a handler-safe lock or is in a no-interrupt section \
                 must not {action}"
            ),
        })
    }

    #[inline(always)]
    pub fn run_handlers<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.in_handler.set(true);
        let _turn = Turn(self);
        let outcome = body()?;
        if self.holds.get() != 0 {
            return Error::argument(
                "a handler must release its handler-safe locks before it returns",
            );
        }
        Ok(outcome)
    }
}
