//! Checkpoints, and the run that returns to them after a crash.
//!
//! The core keeps addresses. Here it has them only while the state is borrowed: each call names the
//! state's memory, and takes the names away again before the program runs.

use crate::boundary::Call;
use crate::error::Result;
use crate::heap;
use crate::sym::{Sym, SymSlice, SymVar};
use crate::world::World;
use bytemuck::Pod;
use farside_core::Runtime;
use std::fmt;
use std::marker::PhantomData;

/// What a checkpoint saves and a rollback restores.
///
/// Numbers, symmetric arrays and variables, arrays and vectors of [`Pod`], and tuples of states
/// are states. A slice or vector must have the same length when it is restored.
///
/// ```
/// use farside::{Parts, State, Sym};
///
/// struct Solver {
///     step: u64,
///     grid: Sym<f64>,
///     cache: Vec<f64>,
/// }
///
/// impl State for Solver {
///     fn parts<'a>(&'a mut self, parts: &mut Parts<'a>) {
///         parts.add("step", &mut self.step).add("grid", &mut self.grid);
///     }
/// }
///
/// # let world = farside::init()?;
/// let mut solver = Solver { step: 1, grid: world.alloc(8)?, cache: Vec::new() };
/// world.checkpoint(&mut solver)?;
/// solver.step = 2;
/// assert!(world.rollback(&mut solver)?);
/// assert_eq!(solver.step, 1);
/// # farside::Result::Ok(())
/// ```
pub trait State {
    /// Lists the memory to save.
    fn parts<'a>(&'a mut self, parts: &mut Parts<'a>);
}

/// The memory of a [`State`], under names that stay the same from run to run.
pub struct Parts<'a> {
    /// The names of the enclosing states.
    path: String,
    regions: Vec<Region>,
    borrows: PhantomData<&'a mut &'a ()>,
}

struct Region {
    name: String,
    address: usize,
    bytes: usize,
    is_private: bool,
}

impl<'a> Parts<'a> {
    /// Adds another state.
    pub fn add(&mut self, name: &str, state: &'a mut (impl State + ?Sized)) -> &mut Self {
        let len = self.path.len();
        self.path.extend([".", name]);
        state.parts(self);
        self.path.truncate(len);
        self
    }

    /// Adds a value of any [`Pod`] type.
    pub fn add_value<T: Pod>(&mut self, name: &str, value: &'a mut T) -> &mut Self {
        self.add(name, std::slice::from_mut(value))
    }

    fn push<T>(&mut self, elements: *mut [T], is_private: bool) {
        self.regions.push(Region {
            name: self.path.clone(),
            address: elements.cast::<T>() as usize,
            bytes: elements.len() * size_of::<T>(),
            is_private,
        });
    }
}

impl fmt::Debug for Parts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.regions.iter().map(|region| &region.name);
        f.debug_list().entries(names).finish()
    }
}

impl<T: Pod> State for [T] {
    fn parts<'a>(&'a mut self, parts: &mut Parts<'a>) {
        parts.push(self, true);
    }
}

impl<T: Pod, const N: usize> State for [T; N] {
    fn parts<'a>(&'a mut self, parts: &mut Parts<'a>) {
        parts.push(self, true);
    }
}

impl<T: Pod> State for Vec<T> {
    fn parts<'a>(&'a mut self, parts: &mut Parts<'a>) {
        parts.push(self.as_mut_slice(), true);
    }
}

impl<T: Pod> State for &SymSlice<T> {
    fn parts<'a>(&'a mut self, parts: &mut Parts<'a>) {
        parts.push(self.own(), false);
    }
}

impl<T: Pod> State for Sym<T> {
    fn parts<'a>(&'a mut self, parts: &mut Parts<'a>) {
        parts.push(self.own(), false);
    }
}

impl<T: Pod> State for SymVar<T> {
    fn parts<'a>(&'a mut self, parts: &mut Parts<'a>) {
        self.0.parts(parts);
    }
}

impl<S: State + ?Sized> State for &mut S {
    fn parts<'a>(&'a mut self, parts: &mut Parts<'a>) {
        (**self).parts(parts);
    }
}

/// Nothing.
impl State for () {
    fn parts<'a>(&'a mut self, _: &mut Parts<'a>) {}
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl State for $type {
            fn parts<'a>(&'a mut self, parts: &mut Parts<'a>) {
                std::slice::from_mut(self).parts(parts);
            }
        }
    )*};
}
numbers!(
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64
);

macro_rules! tuple {
    ($($part:ident $index:tt),*) => {
        impl<$($part: State),*> State for ($($part,)*) {
            fn parts<'a>(&'a mut self, parts: &mut Parts<'a>) {
                $(parts.add(stringify!($index), &mut self.$index);)*
            }
        }
    };
}
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);

/// The names that the core has for a state's memory. Dropping this takes them away.
pub(crate) struct Protection {
    runtime: &'static Runtime,
    names: Vec<String>,
}

impl Protection {
    /// # Safety
    /// The program must not use `state` until the result is dropped.
    pub unsafe fn of(
        state: &mut (impl State + ?Sized),
        runtime: &'static Runtime,
    ) -> farside_core::Result<Self> {
        let mut parts = Parts {
            path: "state".into(),
            regions: Vec::new(),
            borrows: PhantomData,
        };
        state.parts(&mut parts);
        let mut protection = Self {
            runtime,
            names: Vec::new(),
        };
        for Region {
            name,
            address,
            bytes,
            is_private,
        } in parts.regions
        {
            if protection.names.contains(&name) {
                return farside_core::Error::argument(format!(
                    "the state has two parts named {name:?}"
                ));
            }
            // A rollback would write to a static even when it is no longer borrowed.
            if is_private && bytes != 0 && runtime.is_symmetric(address) {
                return farside_core::Error::argument(format!(
                    "{name:?} is in a static, which can't be saved"
                ));
            }
            // SAFETY: the memory holds plain data, and the caller keeps it borrowed.
            unsafe { runtime.protect(&name, address, bytes)? };
            protection.names.push(name);
        }
        Ok(protection)
    }
}

impl Drop for Protection {
    fn drop(&mut self) {
        for name in &self.names {
            // SAFETY: no bytes name no memory. That can't fail for a name that was accepted.
            let _ = unsafe { self.runtime.protect(name, 0, 0) };
        }
    }
}

/// # Checkpoints
impl World {
    /// **Collective.** Completes all traffic, and saves `state` on every PE or on none.
    #[track_caller]
    pub fn checkpoint(&self, state: &mut (impl State + ?Sized)) -> Result<()> {
        let call = Call::to("checkpoint");
        self.check_no_loan(call)?;
        self.collective(call, |runtime, _| {
            // SAFETY: the state is borrowed until the call returns.
            let _protection = unsafe { Protection::of(state, runtime)? };
            runtime.checkpoint()
        })
    }

    /// **Collective.** Restores `state` from the newest checkpoint, and says whether there was one.
    ///
    /// It also frees every lock, and undoes the allocations and teams made since. The job ends if
    /// the program has not dropped those arrays.
    #[track_caller]
    pub fn rollback(&self, state: &mut (impl State + ?Sized)) -> Result<bool> {
        let call = Call::to("rollback");
        self.check_no_loan(call)?;
        self.collective(call, |runtime, _| {
            // SAFETY: the state is borrowed until the call returns.
            let _protection = unsafe { Protection::of(state, runtime)? };
            let outcome = runtime.rollback();
            heap::reconcile(call, runtime);
            outcome.and_then(|found| runtime.check_restored().map(|()| found))
        })
    }

    /// **Collective.** Runs `body` until it has finished on every PE, however many crash.
    ///
    /// It first takes a checkpoint of `state`, or resumes from `oshrun --checkpoint-dir`. After a
    /// crash, `body`'s next communication fails, and `body` passes that on with `?`. The dead are
    /// replaced, `state` returns to its last [checkpoint](Self::checkpoint), and `body` starts
    /// again. Any other error from `body` ends the job.
    ///
    /// A replacement starts at `main`, catches up as for [`repair`](Self::repair), and joins here.
    /// So allocate the state's arrays before this call.
    ///
    /// ```
    /// # let world = farside::init()?;
    /// let mut state = (0u32, world.alloc_var(0u32)?);
    /// world.run_resilient(&mut state, |state| {
    ///     while let (step @ ..100, total) = state {
    ///         total.atomic_add(*step, 0)?;
    ///         *step += 1;
    ///         if *step % 10 == 0 {
    ///             world.checkpoint(state)?;
    ///         }
    ///     }
    ///     Ok(())
    /// })?;
    /// assert_eq!(state.1.get(0)?, 4950 * world.n_pes() as u32);
    /// # farside::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn run_resilient<S: State + ?Sized>(
        &self,
        state: &mut S,
        mut body: impl FnMut(&mut S) -> Result<()>,
    ) -> Result<()> {
        let call = Call::to("run_resilient");
        self.check_no_loan(call)?;
        crate::recovery::observe();
        self.check_collective(call)?;
        call.run(|runtime| {
            // SAFETY: `body` gets the state only once this is dropped.
            let mut protection = Some(unsafe { Protection::of(state, runtime)? });
            let mut attempt = || {
                protection = None;
                heap::reconcile(call, runtime);
                match body(state) {
                    // The others would wait for this PE to finish their collectives.
                    Err(error) if !error.is_crash() => {
                        call.fail(format!("its body failed: {error}"))
                    }
                    _ => {}
                }
                // SAFETY: likewise.
                let renewed = unsafe { Protection::of(state, runtime) };
                protection = Some(renewed.unwrap_or_else(|error| call.fail(error.to_string())));
            };
            // SAFETY: as in `repair`.
            let outcome = unsafe { runtime.run_resilient(&mut attempt) };
            heap::reconcile(call, runtime);
            outcome
        })
    }
}
