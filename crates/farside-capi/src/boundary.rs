//! Where statuses become fatal errors, and C's pointers become values.

use farside_core::observe::Origin;
use farside_core::{Error, Result, Runtime, ending, lifecycle};
use std::ffi::{CStr, c_char, c_int};

/// The name of the routine that the program called. Only C makes one, from a string literal.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Routine(*const c_char);

/// What a routine returns when a crash has interrupted it.
pub trait Interrupted {
    const RESULT: Self;
}

macro_rules! interrupted {
    ($($type:ty = $result:expr),*) => {
        $(impl Interrupted for $type {
            const RESULT: Self = $result;
        })*
    };
}

interrupted!(() = (), bool = false, c_int = 1, u32 = 0, u64 = 0, usize = 0, *mut u8 = std::ptr::null_mut());

impl Routine {
    /// Runs `body` on the initialized runtime, and ends the job if it fails, unless by a crash.
    #[inline(always)]
    pub fn run<T: Interrupted>(self, body: impl FnOnce(&'static Runtime) -> Result<T>) -> T {
        match self.runtime().and_then(body) {
            Ok(value) => value,
            Err(error) => self.excuse(error, T::RESULT),
        }
    }

    #[cold]
    #[inline(never)]
    #[allow(
        clippy::boxed_local,
        reason = "it keeps the drop out of every entry point"
    )]
    fn excuse<T>(self, error: Box<Error>, result: T) -> T {
        match *error {
            Error::Crashed => result,
            _ => self.fail(&error),
        }
    }

    /// Like `run`, for a call that gives the program nothing to read. Exit handlers and destructors
    /// make such calls while the job is being ended, and must get to run to their end.
    #[inline(always)]
    pub fn perform(self, body: impl FnOnce(&'static Runtime) -> Result<()>) {
        match self.runtime().and_then(body) {
            Err(error) if !ending::is_cleaning_up() => self.excuse(error, ()),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn check<T>(self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| self.fail(&error))
    }

    #[inline(always)]
    fn runtime(self) -> Result<&'static Runtime> {
        lifecycle::active_for(move || Some(Origin::C(self.literal())))
    }

    fn literal(self) -> &'static CStr {
        // SAFETY: a `Routine` holds a C string that is a literal.
        unsafe { CStr::from_ptr(self.0) }
    }

    pub fn name(self) -> &'static str {
        self.literal().to_str().unwrap_or_default()
    }

    #[cold]
    #[inline(never)]
    pub fn fail(self, error: &Error) -> ! {
        ending::fail(self.name(), error)
    }
}

/// Where the program wants a result. Only C makes one, from a pointer that is null or valid.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(&self, argument: &str, value: T) -> Result<()> {
        if self.0.is_null() {
            return Error::argument(format!("{argument} is a null pointer"));
        }
        // SAFETY: an `Out` that is not null is valid.
        unsafe { self.0.write(value) };
        Ok(())
    }
}
