//! Waiting, testing, ordering and locks.

use crate::boundary::Routine;
use crate::contexts;

use farside_core::{Comparison, Error, Handle, Integer, Quantifier, Result, Values, Watch};
use std::ffi::c_int;

#[inline(always)]
fn comparison(code: c_int) -> Result<Comparison> {
    Ok(match code {
        1 => Comparison::Equal,
        2 => Comparison::NotEqual,
        3 => Comparison::Greater,
        4 => Comparison::GreaterOrEqual,
        5 => Comparison::Less,
        6 => Comparison::LessOrEqual,
        _ => return Error::argument(format!("cmp is {code}, which is not a SHMEM_CMP_ constant")),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_wait(
    routine: Routine,
    variable: usize,
    width: usize,
    signed: bool,
    code: c_int,
    value: u64,
) -> u64 {
    routine.run(|runtime| {
        runtime.wait_until(
            variable,
            Integer { width, signed },
            comparison(code)?,
            value,
        )
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_test(
    routine: Routine,
    variable: usize,
    width: usize,
    signed: bool,
    code: c_int,
    value: u64,
) -> c_int {
    routine
        .run(|runtime| {
            runtime.test(
                variable,
                Integer { width, signed },
                comparison(code)?,
                value,
            )
        })
        .into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_watch(
    routine: Routine,
    quantifier: u32,
    blocking: bool,
    variables: usize,
    count: usize,
    width: usize,
    signed: bool,
    indices: *mut usize,
    excluded: *const c_int,
    code: c_int,
    values: *const u8,
    vector: bool,
) -> usize {
    routine.run(|runtime| {
        let watch = Watch {
            quantifier: match quantifier {
                0 => Quantifier::All,
                1 => Quantifier::Any,
                _ => Quantifier::Some(indices),
            },
            variables,
            count,
            integer: Integer { width, signed },
            excluded,
            comparison: comparison(code)?,
            values: if vector {
                Values::OneEach(values)
            } else {
                Values::Same(values)
            },
        };
        // SAFETY: the program vouches for its local arrays.
        unsafe { runtime.watch(watch, blocking) }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_step_aside(routine: Routine) {
    routine.perform(|runtime| {
        runtime.step_aside();
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_fence(routine: Routine, context: Handle) {
    routine.perform(|runtime| {
        if contexts::exists(runtime, context)? {
            runtime.fence()
        } else {
            Ok(())
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_quiet(routine: Routine, context: Handle) {
    routine.perform(|runtime| {
        if contexts::exists(runtime, context)? {
            runtime.quiet()
        } else {
            Ok(())
        }
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_pe_quiet(
    routine: Routine,
    context: Handle,
    pes: *const c_int,
    count: usize,
) {
    routine.perform(|runtime| {
        if !contexts::exists(runtime, context)? || count == 0 {
            return Ok(());
        }
        if pes.is_null() {
            return Error::argument("target_pes is a null pointer");
        }
        // SAFETY: the program vouches for its array.
        let pes = unsafe { std::slice::from_raw_parts(pes, count) };
        let pes: Result<Vec<u32>> = pes
            .iter()
            .map(|&pe| contexts::target(runtime, context, pe))
            .collect();
        runtime.quiet_pes(&pes?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_set_lock(routine: Routine, lock: usize) {
    routine.perform(|runtime| runtime.set_lock(lock))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_test_lock(routine: Routine, lock: usize) -> c_int {
    (!routine.run(|runtime| runtime.try_lock(lock))).into()
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_clear_lock(routine: Routine, lock: usize) {
    routine.perform(|runtime| runtime.clear_lock(lock))
}
