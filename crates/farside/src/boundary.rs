//! Where the core's statuses become errors, or the end of the job.

use crate::error::{Error, ErrorKind, Result};
use farside_core::observe::Origin;
use farside_core::{Error as Status, Runtime, ending, lifecycle, recovery};
use std::fmt;
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;

/// A public method, and the program's line that called it.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    name: &'static str,
    place: &'static Location<'static>,
}

impl Call {
    /// The method must have `#[track_caller]` too.
    #[inline(always)]
    #[track_caller]
    pub fn to(name: &'static str) -> Self {
        Self {
            name,
            place: Location::caller(),
        }
    }

    #[inline(always)]
    pub fn run<T>(
        self,
        body: impl FnOnce(&'static Runtime) -> farside_core::Result<T>,
    ) -> Result<T> {
        if recovery::must_leave_body() {
            return self.check(Err(Status::Crashed.into()));
        }
        let origin = move || Some(Origin::Rust(self.name, self.place));
        self.check(lifecycle::active_for(origin).and_then(body))
    }

    /// Runs an operation on the symmetric memory of the PE with the program's number `pe`.
    #[inline(always)]
    pub fn run_on<T>(
        self,
        pe: usize,
        body: impl FnOnce(&'static Runtime, u32) -> farside_core::Result<T>,
    ) -> Result<T> {
        self.check_access()?;
        let Ok(pe) = i32::try_from(pe) else {
            return self.invalid(format!("pe is {pe}, which is out of range"));
        };
        self.run(|runtime| body(runtime, runtime.check_pe(pe)?))
    }

    /// Every call that may touch another PE's arrays outside the inline path starts here.
    #[inline(always)]
    pub fn check_access(self) -> Result<()> {
        match crate::loan::INTERRUPTED.load(Relaxed) {
            true => self.check(Err(Status::Crashed.into())),
            false => Ok(()),
        }
    }

    #[inline(always)]
    pub fn check<T>(self, outcome: farside_core::Result<T>) -> Result<T> {
        outcome.map_err(|status| self.translate(status))
    }

    #[cold]
    #[inline(never)]
    fn translate(self, status: Box<Status>) -> Error {
        let kind = match *status {
            // The PEs are out of step, so none may go on to touch another's memory.
            Status::Mismatch(_)
            | Status::Deadlock { .. }
            | Status::PeerExited { .. }
            | Status::Network(_)
            | Status::Ending => ending::fail(&self.to_string(), &status),
            Status::Crashed => ErrorKind::Crashed,
            // Members on other nodes are waiting for this PE, and would never hear of it.
            Status::PeerCrashed(pe) => self.fail(format!(
                "waits for PE {pe}, which has crashed: have the handler return Break, or repair the job first"
            )),
            Status::Argument(_) | Status::NoSuchPe { .. } | Status::Overflow { .. } => {
                ErrorKind::InvalidArgument
            }
            _ => ErrorKind::Other,
        };
        Error::new(kind, self, status.to_string())
    }

    #[cold]
    pub fn invalid<T>(self, cause: impl Into<String>) -> Result<T> {
        Err(Error::new(ErrorKind::InvalidArgument, self, cause.into()))
    }

    /// Ends the job over a mistake that other PEs can't be kept safe from.
    #[cold]
    pub fn fail(self, cause: impl Into<String>) -> ! {
        ending::fail(&self.to_string(), &Status::Argument(cause.into()))
    }

    #[inline(always)]
    pub fn same_len(self, dest: usize, source: usize) -> Result<()> {
        if dest == source {
            Ok(())
        } else {
            self.different_lengths(dest, source)
        }
    }

    #[cold]
    #[inline(never)]
    fn different_lengths(self, dest: usize, source: usize) -> Result<()> {
        self.invalid(format!(
            "the destination has {dest} elements, but the source has {source}"
        ))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, place } = self;
        write!(f, "{name} at {}:{}", place.file(), place.line())
    }
}
