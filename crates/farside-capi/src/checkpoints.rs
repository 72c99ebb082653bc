//! Checkpoints.

use crate::boundary::Routine;
use farside_core::{Error, Result, Runtime};
use std::ffi::{CStr, c_char, c_int};

/// The status of a call that a crash interrupted.
const CRASHED: c_int = -1;

fn status(routine: Routine, call: impl FnOnce(&Runtime) -> Result<c_int>) -> c_int {
    routine.run(|runtime| match call(runtime) {
        Err(error) if matches!(*error, Error::Crashed) => Ok(CRASHED),
        outcome => outcome,
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_protect(
    routine: Routine,
    name: *const c_char,
    address: usize,
    bytes: usize,
) -> c_int {
    status(routine, |runtime| {
        if name.is_null() {
            return Error::argument("name is a null pointer");
        }
        // SAFETY: the name is a C string.
        let name = unsafe { CStr::from_ptr(name) };
        let Ok(name) = name.to_str() else {
            return Error::argument(format!("name ({name:?}) is not UTF-8"));
        };
        // SAFETY: the program vouches for the memory.
        unsafe { runtime.protect(name, address, bytes) }.map(|()| 0)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_checkpoint(routine: Routine) -> c_int {
    status(routine, |runtime| runtime.checkpoint().map(|()| 0))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_rollback(routine: Routine) -> c_int {
    status(routine, |runtime| Ok((!runtime.rollback()?).into()))
}
