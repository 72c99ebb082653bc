//! Puts, gets and atomics.

use crate::boundary::Routine;
use crate::contexts::target;

use farside_core::Completion::{ByQuiet, OnReturn};
use farside_core::{Elements, Error, Handle, Operation, Signal, Strides};
use std::ffi::c_int;

/// Defines the blocking or the non-blocking entry point of a contiguous transfer.
macro_rules! contiguous {
    ($name:ident, $run:ident, $method:ident($dest:ty, $source:ty), $completion:expr) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            routine: Routine,
            context: Handle,
            dest: $dest,
            source: $source,
            count: usize,
            width: usize,
            pe: c_int,
        ) {
            routine.$run(|runtime| {
                let pe = target(runtime, context, pe)?;
                // SAFETY: the program vouches for its local buffer.
                unsafe { runtime.$method(dest, source, Elements { count, width }, pe, $completion) }
            })
        }
    };
}

contiguous!(farside_put, perform, put(usize, *const u8), OnReturn);
contiguous!(farside_put_nbi, perform, put(usize, *const u8), ByQuiet);
contiguous!(farside_get, run, get(*mut u8, usize), OnReturn);
contiguous!(farside_get_nbi, run, get(*mut u8, usize), ByQuiet);

macro_rules! strided {
    ($name:ident, $run:ident, $method:ident($dest:ty, $source:ty)) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            routine: Routine,
            context: Handle,
            dest: $dest,
            source: $source,
            dest_stride: isize,
            source_stride: isize,
            block: usize,
            blocks: usize,
            width: usize,
            pe: c_int,
        ) {
            routine.$run(|runtime| {
                let pe = target(runtime, context, pe)?;
                let strides = Strides {
                    dest: dest_stride,
                    source: source_stride,
                };
                let block = Elements {
                    count: block,
                    width,
                };
                // SAFETY: the program vouches for its local buffer.
                unsafe { runtime.$method(dest, source, strides, block, blocks, pe) }
            })
        }
    };
}

strided!(farside_put_strided, perform, put_strided(usize, *const u8));
strided!(farside_get_strided, run, get_strided(*mut u8, usize));

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_put_signal(
    routine: Routine,
    context: Handle,
    dest: usize,
    source: *const u8,
    count: usize,
    width: usize,
    signal: usize,
    value: u64,
    operation: c_int,
    pe: c_int,
    blocking: bool,
) {
    routine.perform(|runtime| {
        let pe = target(runtime, context, pe)?;
        let operation = match operation {
            0 => Operation::Set(value),
            1 => Operation::Add(value),
            other => {
                return Error::argument(format!(
                    "sig_op is {other}, not SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD"
                ));
            }
        };
        let signal = Signal {
            address: signal,
            operation,
        };
        let elements = Elements { count, width };
        let completion = if blocking { OnReturn } else { ByQuiet };
        // SAFETY: the program vouches for its source.
        unsafe { runtime.put_signal(dest, source, elements, signal, pe, completion) }
    })
}

/// Decodes `enum farside_atomic`, which the wrappers choose.
#[inline(always)]
fn operation(code: u32, value: u64, expected: u64) -> Operation {
    match code {
        0 => Operation::Fetch,
        1 => Operation::Swap(value),
        2 => Operation::CompareSwap { expected, value },
        3 => Operation::Add(value),
        4 => Operation::And(value),
        5 => Operation::Or(value),
        _ => Operation::Xor(value),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_atomic_fetch(
    routine: Routine,
    context: Handle,
    code: u32,
    dest: usize,
    width: usize,
    value: u64,
    expected: u64,
    pe: c_int,
) -> u64 {
    routine.run(|runtime| {
        runtime.fetch_atomic(
            operation(code, value, expected),
            dest,
            width,
            target(runtime, context, pe)?,
        )
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_atomic_fetch_nbi(
    routine: Routine,
    context: Handle,
    code: u32,
    fetched: *mut u8,
    dest: usize,
    width: usize,
    value: u64,
    expected: u64,
    pe: c_int,
) {
    routine.run(|runtime| {
        let pe = target(runtime, context, pe)?;
        // SAFETY: the program vouches for `fetched`.
        unsafe {
            runtime.fetch_atomic_later(operation(code, value, expected), fetched, dest, width, pe)
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_atomic(
    routine: Routine,
    context: Handle,
    code: u32,
    dest: usize,
    width: usize,
    value: u64,
    pe: c_int,
) {
    let operation = match operation(code, value, 0) {
        Operation::Swap(value) => Operation::Set(value),
        other => other,
    };
    routine.perform(|runtime| runtime.atomic(operation, dest, width, target(runtime, context, pe)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_signal_fetch(routine: Routine, signal: usize) -> u64 {
    routine.run(|runtime| {
        runtime.fetch_atomic(
            Operation::Fetch,
            signal,
            size_of::<u64>(),
            runtime.identity(),
        )
    })
}
