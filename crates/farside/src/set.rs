//! Sets of PEs.

use crate::boundary::Call;
use crate::context::Context;
use crate::error::Result;
use farside_core::lifecycle;
use farside_proto::set::{BadSelection, Set as Runs};
use std::fmt;
use std::ops::{BitAnd, BitOr, RangeInclusive, Sub};

/// Some PEs, by their numbers in the world and in ascending order. A PE's position is its *index*.
///
/// A set is a local value, and no method communicates. It is stored as runs of strides, so a
/// strided set of any size takes constant memory and time. `|`, `&` and `-` on references give the
/// union, the intersection and the difference.
///
/// ```
/// use farside::Set;
///
/// let all = Set::all(1_000_000);
/// let sixes = &all.strided(0, 2, 500_000)? & &all.strided(0, 3, 333_334)?;
/// assert_eq!(sixes.pe(2), Some(12));
/// assert_eq!((&all.range(5..=7)? - &sixes).iter().collect::<Vec<_>>(), [5, 7]);
/// assert!(all.range(1..=1_000_000).is_err());
/// # farside::Result::Ok(())
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Set(pub(crate) Runs);

/// Larger numbers are out of any set's range either way.
fn wide(number: usize) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

#[track_caller]
fn pe_number(number: usize) -> u32 {
    let number = i32::try_from(number).expect("no job has that many PEs");
    number as u32
}

fn selected(call: Call, selection: std::result::Result<Runs, BadSelection>) -> Result<Set> {
    selection
        .map(Set)
        .or_else(|cause| call.invalid(cause.to_string()))
}

impl Set {
    /// The set of no PE.
    pub const EMPTY: Self = Self(Runs::EMPTY);

    /// PEs 0 to `n_pes` - 1. [`Context::set`] gives a team's PEs.
    ///
    /// # Panics
    /// If `n_pes` exceeds `i32::MAX`.
    #[track_caller]
    pub fn all(n_pes: usize) -> Self {
        Self(Runs::all(pe_number(n_pes)))
    }

    /// The `size` PEs at indices `start`, `start + stride` and so on.
    ///
    /// # Errors
    /// If an index is outside this set, or comes twice.
    #[track_caller]
    pub fn strided(&self, start: usize, stride: isize, size: usize) -> Result<Self> {
        let call = Call::to("strided");
        selected(call, self.0.strided(wide(start), stride as i64, wide(size)))
    }

    /// The PEs at these indices.
    ///
    /// # Errors
    /// If an index is outside this set, or the range runs backwards.
    #[track_caller]
    pub fn range(&self, indices: RangeInclusive<usize>) -> Result<Self> {
        let (low, high) = indices.into_inner();
        selected(Call::to("range"), self.0.range(wide(low), wide(high)))
    }

    /// The PEs of either set.
    pub fn union(&self, other: &Self) -> Self {
        Self(self.0.union(&other.0))
    }

    /// The PEs of both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.0.intersection(&other.0))
    }

    /// The PEs of this set that `other` lacks.
    pub fn difference(&self, other: &Self) -> Self {
        Self(self.0.difference(&other.0))
    }

    /// The number of PEs.
    pub fn len(&self) -> usize {
        self.0.size() as usize
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The PE at this index.
    pub fn pe(&self, index: usize) -> Option<usize> {
        Some(self.0.pe(index.try_into().ok()?)? as usize)
    }

    /// The index of `pe`, if the set has it.
    pub fn index_of(&self, pe: usize) -> Option<usize> {
        Some(self.0.index_of(pe.try_into().ok()?)? as usize)
    }

    /// This PE's index, if it has joined a job and the set has it.
    pub fn my_index(&self) -> Option<usize> {
        self.index_of(lifecycle::created()?.my_pe() as usize)
    }

    /// The index in `other` of the PE at `index` here, if both have it.
    pub fn translate(&self, index: usize, other: &Self) -> Option<usize> {
        other.index_of(self.pe(index)?)
    }

    /// The PEs, in order.
    pub fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().map(|pe| pe as usize)
    }
}

/// The PEs may come in any order, and more than once. A number above `i32::MAX` panics.
impl FromIterator<usize> for Set {
    fn from_iter<I: IntoIterator<Item = usize>>(pes: I) -> Self {
        Self(pes.into_iter().map(pe_number).collect())
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident = $name:ident),*) => {$(
        impl $operator for &Set {
            type Output = Set;

            fn $method(self, other: Self) -> Set {
                self.$name(other)
            }
        }
    )*};
}
operators!(BitOr bitor = union, BitAnd bitand = intersection, Sub sub = difference);

/// Shows the runs, as in `{0..=8 by 2, 9}`.
impl fmt::Debug for Set {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_set();
        for run in self.0.runs() {
            let (first, last) = (run.first, run.first + (run.len - 1) * run.stride);
            match (run.len, run.stride) {
                (1, _) => list.entry(&first),
                (_, 1) => list.entry(&(first..=last)),
                (_, stride) => list.entry(&format_args!("{first}..={last} by {stride}")),
            };
        }
        list.finish()
    }
}

impl Context {
    /// The team's PEs.
    #[track_caller]
    pub fn set(&self) -> Result<Set> {
        Call::to("set").run(|runtime| Ok(Set(runtime.set_of(self.core(runtime)?))))
    }
}
