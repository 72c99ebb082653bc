//! Crash handlers, repairs and resilient runs.

use crate::boundary::Routine;
use farside_core::recovery::{self, Event, Handler, Repair};
use farside_core::{lifecycle, remains};
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

#[unsafe(no_mangle)]
pub extern "C" fn farside_register_crash_handler(
    routine: Routine,
    handler: Option<extern "C" fn(c_int, *mut c_int)>,
) {
    let handler = handler.map(|handler| -> Handler {
        Box::new(move |numbers| {
            let mut pes: Vec<c_int> = numbers.iter().map(|&number| number as c_int).collect();
            handler(pes.len() as c_int, pes.as_mut_ptr());
        })
    });
    routine.check(recovery::set_handler(handler));
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_break_waits() {
    recovery::break_waits();
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_pe_crashed(routine: Routine, pe: c_int) -> c_int {
    routine.run(|runtime| Ok(runtime.has_crashed(runtime.check_pe(pe)?).into()))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_ft_barrier(routine: Routine) -> c_int {
    routine.run(|runtime| Ok(runtime.ft_barrier()? as c_int))
}

/// `repair` is an `enum farside_repair`.
#[unsafe(no_mangle)]
pub extern "C" fn farside_repair(routine: Routine, repair: u32) -> c_int {
    let repair = [Repair::Shrink, Repair::Blank, Repair::Replace][repair as usize];
    // SAFETY: C holds only handles, and no callback that runs inside a call may make a collective one.
    routine.run(|runtime| unsafe { runtime.repair(repair) }.map(|()| 0))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_incarnation(_: Routine) -> c_int {
    recovery::incarnation() as c_int
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_run_attempts(
    routine: Routine,
    attempt: extern "C" fn(*mut c_void),
    argument: *mut c_void,
) -> c_int {
    let mut is_repeated = false;
    let mut body = || {
        if std::mem::replace(&mut is_repeated, true) {
            // SAFETY: the body must see other threads' interrupted calls end before it takes a checkpoint.
            unsafe { remains::note_promise() };
        }
        attempt(argument);
    };
    // SAFETY: as in `farside_repair`.
    routine.run(|runtime| unsafe { runtime.run_resilient(&mut body) }.map(|()| 0))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_must_leave() -> bool {
    recovery::must_leave_body()
        && lifecycle::active()
            .and_then(|runtime| runtime.quiet())
            .is_ok()
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_observe_recovery(observer: extern "C" fn(bool)) {
    static OBSERVER: OnceLock<extern "C" fn(bool)> = OnceLock::new();
    if OBSERVER.set(observer).is_ok() {
        recovery::observe(|event| OBSERVER.wait()(event == Event::Repaired));
    }
}
