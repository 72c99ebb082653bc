//! Non-blocking operations, inside a scope that completes them.

use crate::atomic::{Atomic, AtomicInteger, to_bits};
use crate::boundary::Call;
use crate::context::Context;
use crate::direct;
use crate::error::Result;
use crate::sym::{SymCell, SymSlice};
use crate::transfer::Signal;
use bytemuck::Pod;
use farside_core::Completion::ByQuiet;
use farside_core::{Operation, Runtime, lifecycle};
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{Ordering::SeqCst, fence};

/// Starts operations that are complete when [`Context::scope`] returns. Until then it keeps their
/// buffers and arrays borrowed.
pub struct Scope<'env> {
    call: Call,
    /// Invariant, so that no borrow can be shorter than the call of `scope`.
    borrows: PhantomData<Cell<&'env ()>>,
}

impl Context {
    /// Runs `body`, and then completes every operation that it started, even if it fails or panics.
    ///
    /// ```
    /// # let world = farside::init()?;
    /// let table = world.alloc_from(&[world.my_pe(); 2])?;
    /// let mut rows = vec![[0; 2]; world.n_pes()];
    /// world.scope(|scope| {
    ///     for (pe, row) in rows.iter_mut().enumerate() {
    ///         scope.get(row, &table, pe)?;
    ///     }
    ///     Ok(())
    /// })?;
    /// assert!(rows.iter().enumerate().all(|(pe, row)| *row == [pe; 2]));
    /// # farside::Result::Ok(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn scope<'env, R>(&self, body: impl FnOnce(&Scope<'env>) -> Result<R>) -> Result<R> {
        let scope = Scope {
            call: Call::to("scope"),
            borrows: PhantomData,
        };
        let unwinding = Drain(scope.call);
        let outcome = body(&scope);
        let drained = drain(scope.call);
        std::mem::forget(unwinding);
        outcome.and_then(|value| drained.map(|()| value))
    }
}

struct Drain(Call);

impl Drop for Drain {
    fn drop(&mut self) {
        let _ = drain(self.0);
    }
}

/// Returns only once the library has let go of every buffer.
#[inline]
fn drain(call: Call) -> Result<()> {
    if direct::only_stores() {
        fence(SeqCst);
        return Ok(());
    }
    match lifecycle::active().and_then(Runtime::quiet) {
        Ok(()) => Ok(()),
        failure => match call.check(failure) {
            Err(error) if !error.is_crash() => call.fail(error.cause()),
            crash => crash,
        },
    }
}

/// Defines the methods that start a fetching atomic with one operand.
macro_rules! fetching {
    ($($name:ident: $bound:ident = $operation:ident;)*) => {$(
        #[doc = concat!("Starts [`SymCell::", stringify!($name), "`], with the old value going to `old`.")]
        #[inline]
        #[track_caller]
        pub fn $name<T: $bound>(&self, old: &'env mut T, cell: &'env SymCell<T>, value: T, pe: usize) -> Result<()> {
            self.fetch(Call::to(stringify!($name)), old, cell, Operation::$operation(to_bits(value)), pe)
        }
    )*};
}

impl<'env> Scope<'env> {
    /// Starts writing `source` to `dest` on `pe`.
    #[inline]
    #[track_caller]
    pub fn put<T: Pod>(&self, dest: &'env SymSlice<T>, source: &'env [T], pe: usize) -> Result<()> {
        // SAFETY: the source is borrowed until the scope has drained.
        unsafe { dest.put_raw(Call::to("put"), source, pe, ByQuiet) }
    }

    /// Starts writing this PE's own copy of `source` to `dest` on `pe`.
    #[inline]
    #[track_caller]
    pub fn put_from<T: Pod>(
        &self,
        dest: &'env SymSlice<T>,
        source: &'env SymSlice<T>,
        pe: usize,
    ) -> Result<()> {
        // SAFETY: the source is borrowed until the scope has drained.
        unsafe { dest.put_raw(Call::to("put_from"), source.own(), pe, ByQuiet) }
    }

    /// Starts [`SymSlice::put_signal`].
    #[inline]
    #[track_caller]
    pub fn put_signal<T: Pod>(
        &self,
        dest: &'env SymSlice<T>,
        source: &'env [T],
        signal: &'env SymCell<u64>,
        update: Signal,
        pe: usize,
    ) -> Result<()> {
        // As in C, the data must have left before the signal can follow it.
        dest.put_signal(source, signal, update, pe)
    }

    /// Starts reading `source` on `pe` into `dest`.
    #[inline]
    #[track_caller]
    pub fn get<T: Pod>(
        &self,
        dest: &'env mut [T],
        source: &'env SymSlice<T>,
        pe: usize,
    ) -> Result<()> {
        // SAFETY: the destination is borrowed until the scope has drained.
        unsafe { source.get_raw(Call::to("get"), dest, pe, ByQuiet) }
    }

    /// Starts reading `source` on `pe` into this PE's own copy of `dest`.
    #[inline]
    #[track_caller]
    pub fn get_into<T: Pod>(
        &self,
        dest: &'env SymSlice<T>,
        source: &'env SymSlice<T>,
        pe: usize,
    ) -> Result<()> {
        // SAFETY: the destination is borrowed, and so not lent, until the scope has drained.
        unsafe { source.get_raw(Call::to("get_into"), dest.own(), pe, ByQuiet) }
    }

    /// Starts [`SymCell::atomic_fetch`], with the value going to `old`.
    #[inline]
    #[track_caller]
    pub fn atomic_fetch<T: Atomic>(
        &self,
        old: &'env mut T,
        cell: &'env SymCell<T>,
        pe: usize,
    ) -> Result<()> {
        self.fetch(Call::to("atomic_fetch"), old, cell, Operation::Fetch, pe)
    }

    /// Starts [`SymCell::compare_swap`], with the old value going to `old`.
    #[inline]
    #[track_caller]
    pub fn compare_swap<T: AtomicInteger>(
        &self,
        old: &'env mut T,
        cell: &'env SymCell<T>,
        expected: T,
        value: T,
        pe: usize,
    ) -> Result<()> {
        let (expected, value) = (to_bits(expected), to_bits(value));
        let operation = Operation::CompareSwap { expected, value };
        self.fetch(Call::to("compare_swap"), old, cell, operation, pe)
    }

    fetching! {
        swap: Atomic = Swap;
        fetch_add: AtomicInteger = Add;
        fetch_and: AtomicInteger = And;
        fetch_or: AtomicInteger = Or;
        fetch_xor: AtomicInteger = Xor;
    }

    #[inline(always)]
    pub(crate) fn fetch<T: Atomic>(
        &self,
        call: Call,
        old: &'env mut T,
        cell: &'env SymCell<T>,
        operation: Operation,
        pe: usize,
    ) -> Result<()> {
        if let Some(value) = cell.apply_directly(operation, pe) {
            *old = value;
            return Ok(());
        }
        let old = std::ptr::from_mut(old).cast();
        // SAFETY: `old` is borrowed until the scope has drained.
        call.run_on(pe, |runtime, pe| unsafe {
            runtime.fetch_atomic_later(operation, old, cell.address(), size_of::<T>(), pe)
        })
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
