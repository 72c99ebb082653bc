//! Waiting for, and testing, this PE's own elements.

use crate::atomic::{from_bits, to_bits};
use crate::boundary::Call;
use crate::direct;
use crate::error::Result;
use crate::sealed::Sealed;
use crate::sym::{SymCell, SymSlice};
use bytemuck::Pod;
use farside_core::{Comparison, Integer, Quantifier, Values};

/// An integer of 16, 32 or 64 bits, which can be waited for.
pub trait Waitable: Pod + Ord + Sealed {}

macro_rules! waitable {
    ($($type:ty),*) => { $(impl Waitable for $type {})* };
}
waitable!(i16, i32, i64, isize, u16, u32, u64, usize);

fn integer<T: Waitable>() -> Integer {
    Integer {
        width: size_of::<T>(),
        signed: from_bits::<T>(u64::MAX) < T::zeroed(),
    }
}

/// How an element must compare with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cmp {
    /// The element equals the value.
    Eq,
    /// The element differs from the value.
    Ne,
    /// The element is greater.
    Gt,
    /// The element is greater or equal.
    Ge,
    /// The element is less.
    Lt,
    /// The element is less or equal.
    Le,
}

impl Cmp {
    #[inline(always)]
    fn holds<T: Ord>(self, element: T, value: T) -> bool {
        match self {
            Self::Eq => element == value,
            Self::Ne => element != value,
            Self::Gt => element > value,
            Self::Ge => element >= value,
            Self::Lt => element < value,
            Self::Le => element <= value,
        }
    }

    #[inline(always)]
    fn for_core(self) -> Comparison {
        match self {
            Self::Eq => Comparison::Equal,
            Self::Ne => Comparison::NotEqual,
            Self::Gt => Comparison::Greater,
            Self::Ge => Comparison::GreaterOrEqual,
            Self::Lt => Comparison::Less,
            Self::Le => Comparison::LessOrEqual,
        }
    }
}

/// # Waiting
impl<T: Waitable> SymCell<T> {
    /// Waits until this PE's own element satisfies the comparison, and returns the value that did.
    #[inline(always)]
    #[track_caller]
    pub fn wait_until(&self, comparison: Cmp, value: T) -> Result<T> {
        match self.load() {
            seen if comparison.holds(seen, value) && direct::is_open() => Ok(seen),
            _ => self.wait_in_library(comparison, value),
        }
    }

    /// Whether this PE's own element satisfies the comparison. Poll with this and not with
    /// [`load`](Self::load): it serves the network, and makes room for PEs that share the CPU.
    #[inline]
    #[track_caller]
    pub fn test(&self, comparison: Cmp, value: T) -> Result<bool> {
        if comparison.holds(self.load(), value) && direct::is_open() {
            return Ok(true);
        }
        Call::to("test").run(|runtime| {
            runtime.test(
                self.address(),
                integer::<T>(),
                comparison.for_core(),
                to_bits(value),
            )
        })
    }

    #[inline(never)]
    #[track_caller]
    fn wait_in_library(&self, comparison: Cmp, value: T) -> Result<T> {
        let seen = Call::to("wait_until").run(|runtime| {
            runtime.wait_until(
                self.address(),
                integer::<T>(),
                comparison.for_core(),
                to_bits(value),
            )
        });
        seen.map(from_bits)
    }
}

/// A comparison for each of this PE's own elements of an array, to wait for or test.
///
/// ```
/// use farside::Cmp;
/// # let world = farside::init()?;
/// let done = world.alloc::<u32>(world.n_pes())?;
/// done[world.my_pe()].atomic_set(1, 0)?;
/// if world.my_pe() == 0 {
///     let mut pending = done.watch(Cmp::Eq, 1);
///     while let Some(pe) = pending.wait_any()? {
///         println!("PE {pe} is done");
///         pending.exclude(pe);
///     }
/// }
/// # farside::Result::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct Watch<'a, T: Waitable> {
    elements: &'a SymSlice<T>,
    comparison: Cmp,
    wanted: Wanted<'a, T>,
    /// Empty, or a flag for each element.
    excluded: Vec<i32>,
}

#[derive(Clone, Debug)]
enum Wanted<'a, T> {
    Same(T),
    OneEach(&'a [T]),
}

impl<T: Waitable> SymSlice<T> {
    /// Compares each element with `value`.
    pub fn watch(&self, comparison: Cmp, value: T) -> Watch<'_, T> {
        Watch::new(self, comparison, Wanted::Same(value))
    }

    /// Compares each element with the value at the same index.
    ///
    /// # Panics
    /// If the lengths differ.
    #[track_caller]
    pub fn watch_each<'a>(&'a self, comparison: Cmp, values: &'a [T]) -> Watch<'a, T> {
        assert_eq!(self.len(), values.len(), "the lengths differ");
        Watch::new(self, comparison, Wanted::OneEach(values))
    }
}

impl<'a, T: Waitable> Watch<'a, T> {
    fn new(elements: &'a SymSlice<T>, comparison: Cmp, wanted: Wanted<'a, T>) -> Self {
        Self {
            elements,
            comparison,
            wanted,
            excluded: Vec::new(),
        }
    }

    /// Stops watching the element at `index`.
    ///
    /// # Panics
    /// If there is none.
    #[track_caller]
    pub fn exclude(&mut self, index: usize) -> &mut Self {
        self.excluded.resize(self.elements.len(), 0);
        self.excluded[index] = 1;
        self
    }

    /// Waits until each element has satisfied its comparison.
    #[track_caller]
    pub fn wait_all(&self) -> Result<()> {
        self.scan(Call::to("wait_all"), Quantifier::All, true)
            .map(drop)
    }

    /// Waits until an element satisfies its comparison, and gives its index. With nothing left to
    /// watch it gives `None` at once.
    #[track_caller]
    pub fn wait_any(&self) -> Result<Option<usize>> {
        self.any(Call::to("wait_any"), true)
    }

    /// Like [`wait_any`](Self::wait_any), but gives the indices of all that do.
    #[track_caller]
    pub fn wait_some(&self) -> Result<Vec<usize>> {
        self.some(Call::to("wait_some"), true)
    }

    /// Whether every element satisfies its comparison.
    #[track_caller]
    pub fn test_all(&self) -> Result<bool> {
        Ok(self.scan(Call::to("test_all"), Quantifier::All, false)? != 0)
    }

    /// The index of an element that satisfies its comparison, if any does.
    #[track_caller]
    pub fn test_any(&self) -> Result<Option<usize>> {
        self.any(Call::to("test_any"), false)
    }

    /// The indices of the elements that satisfy their comparisons.
    #[track_caller]
    pub fn test_some(&self) -> Result<Vec<usize>> {
        self.some(Call::to("test_some"), false)
    }

    fn any(&self, call: Call, blocking: bool) -> Result<Option<usize>> {
        let index = self.scan(call, Quantifier::Any, blocking)?;
        Ok((index != usize::MAX).then_some(index))
    }

    fn some(&self, call: Call, blocking: bool) -> Result<Vec<usize>> {
        let mut indices = vec![0; self.elements.len()];
        let found = self.scan(call, Quantifier::Some(indices.as_mut_ptr()), blocking)?;
        indices.truncate(found);
        Ok(indices)
    }

    fn scan(&self, call: Call, quantifier: Quantifier, blocking: bool) -> Result<usize> {
        let watch = farside_core::Watch {
            quantifier,
            variables: self.elements.address(),
            count: self.elements.len(),
            integer: integer::<T>(),
            excluded: match self.excluded.is_empty() {
                true => std::ptr::null(),
                false => self.excluded.as_ptr(),
            },
            comparison: self.comparison.for_core(),
            values: match &self.wanted {
                Wanted::Same(value) => Values::Same(std::ptr::from_ref(value).cast()),
                Wanted::OneEach(values) => Values::OneEach(values.as_ptr().cast()),
            },
        };
        // SAFETY: the flags, values and indices are each as many as the elements.
        call.run(|runtime| unsafe { runtime.watch(watch, blocking) })
    }
}
