//! The symmetric heap.

use crate::boundary::Routine;
use farside_core::Error;

/// What `malloc` promises.
const ALIGNMENT: usize = 16;

#[unsafe(no_mangle)]
pub extern "C" fn farside_malloc(routine: Routine, size: usize) -> usize {
    routine.run(|runtime| runtime.allocate(1, size, ALIGNMENT, false))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_align(routine: Routine, alignment: usize, size: usize) -> usize {
    routine.run(|runtime| match alignment.is_power_of_two() || size == 0 {
        true => runtime.allocate(1, size, alignment, false),
        false => Error::argument(format!(
            "alignment is {alignment}, which is not a power of two"
        )),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_calloc(routine: Routine, count: usize, size: usize) -> usize {
    routine.run(|runtime| runtime.allocate(count, size, ALIGNMENT, true))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_realloc(routine: Routine, block: usize, size: usize) -> usize {
    routine.run(|runtime| runtime.reallocate(block, size))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_free(routine: Routine, block: usize) {
    routine.perform(|runtime| runtime.free(block));
}
