//! Puts, gets and atomics.

use crate::boundary::Routine;
use crate::contexts::target;
use farside_core::Completion::{ByQuiet, OnReturn};
use farside_core::{
    DEFAULT_CONTEXT, Elements, Error, Handle, Operation, Runtime, Signal, Strides, lifecycle,
};
use std::ffi::c_int;

/// Says whether `attempt`, one of the runtime's short ways to another node, did the work.
#[inline(always)]
fn is_done_by(context: Handle, attempt: impl FnOnce(&Runtime) -> bool) -> bool {
    context == DEFAULT_CONTEXT && lifecycle::unobserved().is_some_and(attempt)
}

/// Defines the blocking or the non-blocking entry point of a contiguous transfer, and its short way
/// for a word. The rest is a function of its own, so that a word doesn't pay for its frame.
macro_rules! contiguous {
    ($name:ident, $run:ident, $method:ident($dest:ty, $source:ty), $completion:expr $(, $word:ident)?) => {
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
            #[inline(never)]
            unsafe extern "C" fn general(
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
                    let elements = Elements { count, width };
                    // SAFETY: the program vouches for its local buffer.
                    unsafe { runtime.$method(dest, source, elements, pe, $completion) }
                })
            }
            $(
                #[inline(never)]
                unsafe extern "C" fn word<const N: usize>(
                    routine: Routine,
                    context: Handle,
                    dest: $dest,
                    source: $source,
                    pe: c_int,
                ) {
                    // SAFETY: the program vouches for its local buffer.
                    unsafe {
                        if !is_done_by(context, |it| it.$word::<N>(dest, source, pe)) {
                            general(routine, context, dest, source, 1, N, pe);
                        }
                    }
                }
                match (count, width) {
                    // SAFETY: passed on from the caller.
                    (1, 8) => return unsafe { word::<8>(routine, context, dest, source, pe) },
                    // SAFETY: as above.
                    (1, 4) => return unsafe { word::<4>(routine, context, dest, source, pe) },
                    _ => {}
                }
            )?
            // SAFETY: passed on from the caller.
            unsafe { general(routine, context, dest, source, count, width, pe) }
        }
    };
}

contiguous!(
    farside_put,
    perform,
    put(usize, *const u8),
    OnReturn,
    try_put_word
);
contiguous!(
    farside_put_nbi,
    perform,
    put(usize, *const u8),
    ByQuiet,
    try_put_word
);
contiguous!(farside_get, run, get(*mut u8, usize), OnReturn);
contiguous!(
    farside_get_nbi,
    run,
    get(*mut u8, usize),
    ByQuiet,
    try_get_word_later
);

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

const SWAP: u32 = 1;
const ADD: u32 = 3;
const AND: u32 = 4;
const OR: u32 = 5;
const XOR: u32 = 6;

/// Decodes `enum farside_atomic`, which the wrappers choose.
#[inline(always)]
fn operation(code: u32, value: u64, expected: u64) -> Operation {
    match code {
        0 => Operation::Fetch,
        SWAP => Operation::Swap(value),
        2 => Operation::CompareSwap { expected, value },
        ADD => Operation::Add(value),
        AND => Operation::And(value),
        OR => Operation::Or(value),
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

type Update = extern "C" fn(usize, u64, c_int, Handle, Routine);

#[unsafe(no_mangle)]
pub static farside_updates: [[Option<Update>; 2]; 7] = {
    const fn of<const CODE: u32>() -> [Option<Update>; 2] {
        [Some(update::<CODE, 4>), Some(update::<CODE, 8>)]
    }
    let none = [None; 2];
    [
        none,
        of::<SWAP>(),
        none,
        of::<ADD>(),
        of::<AND>(),
        of::<OR>(),
        of::<XOR>(),
    ]
};

/// With constants for the operation and the width, packing one takes half the instructions.
extern "C" fn update<const CODE: u32, const WIDTH: usize>(
    dest: usize,
    value: u64,
    pe: c_int,
    context: Handle,
    routine: Routine,
) {
    let operation = operation(CODE, value, 0);
    if !is_done_by(context, |it| it.try_atomic(operation, dest, WIDTH, pe)) {
        general_atomic(routine, context, CODE, dest, WIDTH, value, pe);
    }
}

#[inline(never)]
extern "C" fn general_atomic(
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
