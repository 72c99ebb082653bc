//! Atomic operations on any PE's copy of an element.

use crate::boundary::Call;
use crate::direct;
use crate::error::Result;
use crate::sealed::Sealed;
use crate::sym::SymCell;
use bytemuck::Pod;
use farside_core::Operation;

/// A number that can be read, written and swapped atomically: an integer or float of 32 or 64 bits.
pub trait Atomic: Pod + Sealed {}

/// An integer of 32 or 64 bits, which has all atomic operations.
pub trait AtomicInteger: Atomic {}

macro_rules! implement {
    ($name:ident: $($type:ty),*) => { $(impl $name for $type {})* };
}
implement!(Sealed: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64);
implement!(Atomic: i32, i64, isize, u32, u64, usize, f32, f64);
implement!(AtomicInteger: i32, i64, isize, u32, u64, usize);

/// The core's form of a number of 2, 4 or 8 bytes.
#[inline(always)]
pub(crate) fn to_bits<T: Pod>(value: T) -> u64 {
    match size_of::<T>() {
        2 => bytemuck::cast::<T, u16>(value).into(),
        4 => bytemuck::cast::<T, u32>(value).into(),
        _ => bytemuck::cast(value),
    }
}

#[inline(always)]
pub(crate) fn from_bits<T: Pod>(bits: u64) -> T {
    match size_of::<T>() {
        2 => bytemuck::cast(bits as u16),
        4 => bytemuck::cast(bits as u32),
        _ => bytemuck::cast(bits),
    }
}

/// The library takes these in memory. Without a copy on its path the compiler stores them on the inline
/// path too, where a locked instruction then waits for the stores.
#[inline(always)]
fn copy_late(call: Call, operation: Operation) -> (Call, Operation) {
    std::hint::black_box((call, operation))
}

#[cold]
#[inline(never)]
fn fetch_by_library(
    call: Call,
    operation: Operation,
    word: usize,
    width: usize,
    pe: usize,
) -> Result<u64> {
    call.run_on(pe, |runtime, pe| {
        runtime.fetch_atomic(operation, word, width, pe)
    })
}

#[cold]
#[inline(never)]
fn update_by_library(
    call: Call,
    operation: Operation,
    word: usize,
    width: usize,
    pe: usize,
) -> Result<()> {
    call.run_on(pe, |runtime, pe| runtime.atomic(operation, word, width, pe))
}

impl<T: Atomic> SymCell<T> {
    /// Applies `operation` inline and gives the old value, unless the library must.
    #[inline(always)]
    pub(crate) fn apply_directly(&self, operation: Operation, pe: usize) -> Option<T> {
        let word = direct::reach(self.address(), pe)?;
        // SAFETY: every PE has this aligned word, and none has lent it.
        Some(from_bits(unsafe { operation.apply(word, size_of::<T>()) }))
    }

    #[inline(always)]
    pub(crate) fn fetching(&self, call: Call, operation: Operation, pe: usize) -> Result<T> {
        match self.apply_directly(operation, pe) {
            Some(old) => Ok(old),
            None => {
                let (call, operation) = copy_late(call, operation);
                let old = fetch_by_library(call, operation, self.address(), size_of::<T>(), pe);
                direct::rejoin(old.map(from_bits))
            }
        }
    }

    #[inline(always)]
    fn updating(&self, call: Call, operation: Operation, pe: usize) -> Result<()> {
        match self.apply_directly(operation, pe) {
            Some(_) => Ok(()),
            None => {
                let (call, operation) = copy_late(call, operation);
                let outcome =
                    update_by_library(call, operation, self.address(), size_of::<T>(), pe);
                direct::rejoin(outcome)
            }
        }
    }
}

/// Defines methods that take one operand.
macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident = $how:ident $operation:ident -> $output:ty;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[track_caller]
        pub fn $name(&self, value: T, pe: usize) -> Result<$output> {
            self.$how(Call::to(stringify!($name)), Operation::$operation(to_bits(value)), pe)
        }
    )*};
}

/// # Atomic operations
///
/// Those that return the old value are complete on return. The others take effect by the next
/// [quiet](crate::Context::quiet) or barrier.
impl<T: Atomic> SymCell<T> {
    /// Reads the value on `pe` atomically.
    #[inline(always)]
    #[track_caller]
    pub fn atomic_fetch(&self, pe: usize) -> Result<T> {
        self.fetching(Call::to("atomic_fetch"), Operation::Fetch, pe)
    }

    operations! {
        /// Writes `value` on `pe` atomically.
        atomic_set = updating Set -> ();
        /// Writes `value` on `pe`, and returns the old value.
        swap = fetching Swap -> T;
    }
}

impl<T: AtomicInteger> SymCell<T> {
    /// Writes `value` on `pe` if the element there is `expected`, and returns the old value.
    #[inline(always)]
    #[track_caller]
    pub fn compare_swap(&self, expected: T, value: T, pe: usize) -> Result<T> {
        let (expected, value) = (to_bits(expected), to_bits(value));
        self.fetching(
            Call::to("compare_swap"),
            Operation::CompareSwap { expected, value },
            pe,
        )
    }

    operations! {
        /// Adds `value` on `pe`, wrapping around, and returns the old value.
        fetch_add = fetching Add -> T;
        /// Applies bitwise and on `pe`, and returns the old value.
        fetch_and = fetching And -> T;
        /// Applies bitwise or on `pe`, and returns the old value.
        fetch_or = fetching Or -> T;
        /// Applies bitwise exclusive or on `pe`, and returns the old value.
        fetch_xor = fetching Xor -> T;
        /// Adds `value` on `pe`, wrapping around.
        atomic_add = updating Add -> ();
        /// Applies bitwise and on `pe`.
        atomic_and = updating And -> ();
        /// Applies bitwise or on `pe`.
        atomic_or = updating Or -> ();
        /// Applies bitwise exclusive or on `pe`.
        atomic_xor = updating Xor -> ();
    }
}
