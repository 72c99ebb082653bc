//! The entry points behind `gasnet.h`, `gasnet_vis.h` and `gasnet_coll.h`.

mod barriers;
mod collectives;
mod job;
mod locks;
mod messages;
mod teams;
mod transfers;

use crate::boundary::Routine;
use farside_core::gasnet::{self, Gasnet};
use farside_core::{Error, Result, ending};
use std::cell::Cell;
use std::ffi::c_int;

/// The codes of `gasnet.h`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    Ok = 0,
    NotInit = 10001,
    Resource,
    BadArg,
    NotReady,
    BarrierMismatch,
}

thread_local! {
    /// Whether a crash has made any of this thread's operations fail, since it last asked.
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
}

impl Status {
    fn ready(is_ready: bool) -> Self {
        if is_ready { Self::Ok } else { Self::NotReady }
    }
}

impl Routine {
    /// Runs `body` on the attached node. After a crash it gives `failed`, and any other error ends
    /// the job.
    #[inline(always)]
    fn attached<T>(self, failed: T, body: impl FnOnce(&'static Gasnet) -> Result<T>) -> T {
        gasnet::attached().and_then(body).unwrap_or_else(|error| {
            self.note_failure(error);
            failed
        })
    }

    /// Likewise for an operation on `node`, which fails if that is dead.
    #[inline(always)]
    fn on_node<T>(
        self,
        node: u32,
        failed: T,
        body: impl FnOnce(&'static Gasnet, u32) -> Result<T>,
    ) -> T {
        self.attached(
            failed,
            #[inline(always)]
            |gasnet| {
                let pe = gasnet.check_node(node)?;
                let outcome = body(gasnet, pe)?;
                match gasnet.runtime().has_crashed(pe) {
                    true => Err(Error::Crashed.into()),
                    false => Ok(outcome),
                }
            },
        )
    }

    #[cold]
    #[inline(never)]
    #[allow(
        clippy::boxed_local,
        reason = "it keeps the drop out of every entry point"
    )]
    fn note_failure(self, error: Box<Error>) {
        match *error {
            Error::Crashed => HAS_FAILED.set(true),
            // Exit handlers must get to run to their end.
            Error::Ending if ending::is_cleaning_up() => {}
            _ => self.fail(&error),
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_take_error() -> c_int {
    (if HAS_FAILED.take() {
        Status::Resource
    } else {
        Status::Ok
    }) as c_int
}

/// # Safety
/// `start` must be null, or valid for `count` elements.
unsafe fn array<'a, T>(argument: &str, start: *const T, count: usize) -> Result<&'a [T]> {
    // SAFETY: passed on from the caller.
    unsafe { checked(argument, start.cast_mut(), count).map(|array| &*array) }
}

/// # Safety
/// Likewise.
unsafe fn array_mut<'a, T>(argument: &str, start: *mut T, count: usize) -> Result<&'a mut [T]> {
    // SAFETY: passed on from the caller.
    unsafe { checked(argument, start, count).map(|array| &mut *array) }
}

fn checked<T>(argument: &str, start: *mut T, count: usize) -> Result<*mut [T]> {
    match count {
        0 => Ok(std::ptr::slice_from_raw_parts_mut(
            std::ptr::dangling_mut(),
            0,
        )),
        _ if start.is_null() => Error::argument(format!("{argument} is a null pointer")),
        _ if count > isize::MAX as usize / size_of::<T>() => {
            Error::argument(format!("{argument} can't have {} entries", count as isize))
        }
        _ => Ok(std::ptr::slice_from_raw_parts_mut(start, count)),
    }
}
