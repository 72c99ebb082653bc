//! Lending arrays as plain slices.
//!
//! A loan lies between two barriers that name its arrays. Past the first, every PE is known to hold
//! those arrays by `&mut` with nothing in flight, so no thread of the job can name them. None gets
//! them back before the second, at which all have given up their slices.

use crate::boundary::Call;
use crate::error::Result;
use crate::sealed::Sealed;
use crate::sym::{Sym, SymVar};
use crate::world::{PANIC_STATUS, World, global_exit};
use bytemuck::Pod;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// A crash has cut a loan's barrier short, so other PEs' arrays are out of bounds until the repair,
/// which no PE joins from inside a loan. The inline path is closed for all of that time.
pub(crate) static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// What [`World::lend`] takes: `&mut` of a [`Sym`] or a [`SymVar`], or a tuple or array of those.
pub trait Lend: Sealed {
    /// The same shape, with `&mut [T]` for each array and `&mut T` for each variable.
    type Loan<'a>;

    /// Adds the arrays' names to a digest.
    #[doc(hidden)]
    fn name(&self, digest: u64) -> u64;

    /// # Safety
    /// No PE may use the arrays during `'a`.
    #[doc(hidden)]
    unsafe fn open<'a>(&mut self) -> Self::Loan<'a>;
}

#[inline]
fn mix<T: Pod>(digest: u64, array: &Sym<T>) -> u64 {
    // The finalizer of SplitMix64, which is a bijection: single arrays never collide.
    let mut mixed = digest.wrapping_add(0x9e37_79b9_7f4a_7c15) ^ array.block().name();
    mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

impl<T: Pod> Sealed for &mut Sym<T> {}

impl<T: Pod> Lend for &mut Sym<T> {
    type Loan<'a> = &'a mut [T];

    #[inline]
    fn name(&self, digest: u64) -> u64 {
        mix(digest, self)
    }

    #[inline]
    unsafe fn open<'a>(&mut self) -> &'a mut [T] {
        // SAFETY: the elements are live and aligned, and the caller keeps everyone else out.
        unsafe { &mut *self.own() }
    }
}

impl<T: Pod> Sealed for &mut SymVar<T> {}

impl<T: Pod> Lend for &mut SymVar<T> {
    type Loan<'a> = &'a mut T;

    #[inline]
    fn name(&self, digest: u64) -> u64 {
        mix(digest, &self.0)
    }

    #[inline]
    unsafe fn open<'a>(&mut self) -> &'a mut T {
        // SAFETY: passed on from the caller.
        unsafe { &mut *self.0.own().cast() }
    }
}

impl<L: Lend, const N: usize> Sealed for [L; N] {}

impl<L: Lend, const N: usize> Lend for [L; N] {
    type Loan<'a> = [L::Loan<'a>; N];

    fn name(&self, digest: u64) -> u64 {
        self.iter().fold(digest, |digest, part| part.name(digest))
    }

    unsafe fn open<'a>(&mut self) -> Self::Loan<'a> {
        // SAFETY: passed on from the caller.
        self.each_mut().map(|part| unsafe { part.open() })
    }
}

macro_rules! tuple {
    ($($part:ident $index:tt),*) => {
        impl<$($part: Lend),*> Sealed for ($($part,)*) {}

        impl<$($part: Lend),*> Lend for ($($part,)*) {
            type Loan<'a> = ($($part::Loan<'a>,)*);

            fn name(&self, digest: u64) -> u64 {
                $(let digest = self.$index.name(digest);)*
                digest
            }

            unsafe fn open<'a>(&mut self) -> Self::Loan<'a> {
                // SAFETY: passed on from the caller.
                unsafe { ($(self.$index.open(),)*) }
            }
        }
    };
}
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);

/// A PE that unwound out of a loan would have the arrays back while the others still use theirs.
struct EndJobOnUnwind;

impl Drop for EndJobOnUnwind {
    fn drop(&mut self) {
        global_exit(PANIC_STATUS)
    }
}

impl World {
    /// **Collective.** Lends each PE its own copy of `arrays` as plain slices, while `body` runs.
    ///
    /// A barrier comes before and after, so the slices hold every earlier put, and peers see the
    /// result afterwards. All PEs must name the same arrays, or the job ends. A panic in `body`
    /// ends it too. Other arrays, and collectives, may be used inside.
    ///
    /// If a crash interrupts either barrier, all remote accesses fail until the job is repaired.
    ///
    /// ```
    /// # let world = farside::init()?;
    /// let mut x = world.alloc_from(&[1.0, 2.0, 3.0])?;
    /// let mut y = world.alloc::<f64>(3)?;
    /// world.lend((&mut x, &mut y), |(x, y)| {
    ///     for (y, x) in y.iter_mut().zip(x) {
    ///         *y += 2.0 * *x;
    ///     }
    /// })?;
    /// assert_eq!(y[2].get(0)?, 6.0);
    /// # farside::Result::Ok(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn lend<L: Lend, R>(
        &self,
        arrays: L,
        body: impl for<'a> FnOnce(L::Loan<'a>) -> R,
    ) -> Result<R> {
        self.lend_as(Call::to("lend"), arrays, body)
    }

    #[inline]
    pub(crate) fn lend_as<L: Lend, R>(
        &self,
        call: Call,
        mut arrays: L,
        body: impl for<'a> FnOnce(L::Loan<'a>) -> R,
    ) -> Result<R> {
        let name = arrays.name(0);
        // It covers the barriers too, in which a message's handler may panic.
        let unwinding = EndJobOnUnwind;
        let outcome = self.meet_over(call, name, false).and_then(|()| {
            self.loans.set(self.loans.get() + 1);
            // SAFETY: every PE is between these two barriers, and holds the arrays exclusively.
            let value = body(unsafe { arrays.open() });
            let met = self.meet_over(call, name, true);
            self.loans.set(self.loans.get() - 1);
            met.map(|()| value)
        });
        std::mem::forget(unwinding);
        outcome
    }

    #[inline]
    fn meet_over(&self, call: Call, name: u64, is_return: bool) -> Result<()> {
        let met = self.collective(call, |runtime, _| runtime.loan_barrier(name, is_return));
        // Other PEs may be using their slices, and this one is about to get its arrays back.
        met.inspect_err(|error| match error.is_crash() {
            true => INTERRUPTED.store(true, Relaxed),
            false => call.fail(error.cause()),
        })
    }

    /// For the calls that may overwrite arrays, or end a crash's hold on them.
    pub(crate) fn check_no_loan(&self, call: Call) -> Result<()> {
        match self.loans.get() {
            0 => Ok(()),
            _ => call.invalid("it can't be called inside lend"),
        }
    }
}
