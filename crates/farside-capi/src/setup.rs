//! Set-up, exit and queries.

use crate::boundary::Routine;
use farside_core::{Error, FastPath, Handle, Heaps, Runtime, ending, lifecycle};
use std::ffi::{CStr, c_char, c_int};

/// Every routine is safe under `SHMEM_THREAD_MULTIPLE`, so that is what programs always get.
const THREAD_MULTIPLE: c_int = 3;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_load(
    table: &'static FastPath,
    heaps: &'static Heaps,
    intercepted: extern "C" fn() -> bool,
) {
    // SAFETY: the C side calls this once, from a constructor.
    unsafe { lifecycle::load(table, heaps, move || intercepted()) }
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_init(routine: Routine) {
    routine.check(lifecycle::initialize());
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_init_thread(routine: Routine, requested: c_int) -> c_int {
    if !(0..=THREAD_MULTIPLE).contains(&requested) {
        routine.fail(&Error::Argument(format!(
            "requested is {requested}, which is not a SHMEM_THREAD_ level"
        )));
    }
    farside_init(routine);
    THREAD_MULTIPLE
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_query_thread(routine: Routine) -> c_int {
    routine.run(|_| Ok(THREAD_MULTIPLE))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_start_pes(routine: Routine) {
    routine.check(lifecycle::initialize_until_exit());
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_finalize(routine: Routine) {
    // SAFETY: the standard forbids using any handle during or after the last finalization.
    routine.perform(|_| unsafe { lifecycle::finalize() });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_profile_level(level: c_int) {
    farside_core::profile::control(level);
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_initialized() -> c_int {
    lifecycle::active().is_ok().into()
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_global_exit(_: Routine, status: c_int) -> ! {
    ending::global_exit(status as u8)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_reject(routine: Routine, cause: *const c_char) -> ! {
    // SAFETY: the wrappers pass string literals.
    routine.fail(&Error::Argument(
        unsafe { CStr::from_ptr(cause) }
            .to_string_lossy()
            .into_owned(),
    ))
}

/// A PE's number outlives finalization, and programs often print it afterwards.
#[inline(always)]
fn ever_initialized(routine: Routine) -> &'static Runtime {
    lifecycle::created().unwrap_or_else(|| routine.check(lifecycle::active()))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_my_pe(routine: Routine) -> c_int {
    ever_initialized(routine).my_pe() as c_int
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_n_pes(routine: Routine) -> c_int {
    ever_initialized(routine).n_pes() as c_int
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_pe_accessible(routine: Routine, pe: c_int) -> c_int {
    routine.run(|runtime| Ok(is_accessible(runtime, pe).into()))
}

fn is_accessible(runtime: &Runtime, pe: c_int) -> bool {
    runtime
        .world()
        .pe_at(pe)
        .is_some_and(|pe| !runtime.has_crashed(pe))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_addr_accessible(routine: Routine, address: usize, pe: c_int) -> c_int {
    routine.run(|runtime| Ok((is_accessible(runtime, pe) && runtime.is_symmetric(address)).into()))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_ptr(
    routine: Routine,
    team: Handle,
    address: usize,
    pe: c_int,
) -> *mut u8 {
    routine.run(|runtime| {
        let pe = runtime.team(team)?.and_then(|team| team.pe_at(pe));
        if pe.is_some_and(|pe| pe != runtime.identity()) {
            farside_core::tags::refuse_one_sided()?;
        }
        Ok(pe
            .and_then(|pe| runtime.pointer(address, pe))
            .unwrap_or_default())
    })
}
