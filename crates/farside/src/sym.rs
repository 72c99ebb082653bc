//! Symmetric arrays, and the names of their parts.

use crate::direct;
use crate::heap::Block;
use bytemuck::Pod;
use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{
    Deref, Index, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

/// An array of which every PE has a copy. [`World::alloc`](crate::World::alloc) makes one.
///
/// It has the methods of [`SymSlice`], and indexing names a part of it on all PEs at once:
///
/// ```
/// # let world = farside::init()?;
/// let a = world.alloc::<i32>(8)?;
/// a[0].put(7, 0)?;
/// a[2..5].put(&[1, 2, 3], 0)?;
/// a[4].fetch_add(10, 0)?;
/// assert_eq!(a[..5].get_vec(0)?, [7, 0, 1, 2, 13]);
/// # farside::Result::Ok(())
/// ```
///
/// Threads may share it. Dropping it is local, and a later allocation reuses its memory once every
/// PE has dropped it.
pub struct Sym<T: Pod> {
    block: Block,
    len: usize,
    element: PhantomData<T>,
}

/// A single value of which every PE has a copy, with the methods of [`SymCell`].
/// [`World::alloc_var`](crate::World::alloc_var) makes one.
pub struct SymVar<T: Pod>(pub(crate) Sym<T>);

/// The name of a run of elements of a [`Sym`], which is the same on every PE.
///
/// A reference to one covers no memory, and gives no access to the elements except through copies
/// and atomics. Indexing past its end panics, as for a slice.
#[repr(C)]
pub struct SymSlice<T: Pod> {
    element: PhantomData<fn(T) -> T>,
    /// The reference's address is the first element's, and its length is theirs.
    places: UnsafeCell<[()]>,
}

/// The name of one element of a [`Sym`], or of a [`SymVar`].
#[repr(C)]
pub struct SymCell<T: Pod> {
    element: PhantomData<fn(T) -> T>,
    place: UnsafeCell<()>,
}

// SAFETY: every access to the elements is atomic, or a copy that tolerates races.
unsafe impl<T: Pod> Sync for SymSlice<T> {}
// SAFETY: likewise.
unsafe impl<T: Pod> Sync for SymCell<T> {}

impl<T: Pod> Sym<T> {
    /// # Safety
    /// The block must hold `len` aligned elements on every PE that it can be used with.
    pub(crate) unsafe fn new(block: Block, len: usize) -> Self {
        Self {
            block,
            len,
            element: PhantomData,
        }
    }

    pub(crate) fn block(&self) -> &Block {
        &self.block
    }
}

impl<T: Pod> Deref for Sym<T> {
    type Target = SymSlice<T>;

    #[inline(always)]
    fn deref(&self) -> &SymSlice<T> {
        // SAFETY: the block holds the elements for as long as it is borrowed.
        unsafe { SymSlice::at(self.block.address(), self.len) }
    }
}

impl<T: Pod> Deref for SymVar<T> {
    type Target = SymCell<T>;

    #[inline(always)]
    fn deref(&self) -> &SymCell<T> {
        // SAFETY: the array has one element.
        unsafe { SymCell::at(self.0.address()) }
    }
}

impl<T: Pod> SymSlice<T> {
    /// # Safety
    /// For all of `'a` the elements must be symmetric, and lent on no PE.
    #[inline(always)]
    pub(crate) unsafe fn at<'a>(address: usize, len: usize) -> &'a Self {
        // SAFETY: the value has no size, so any address but null will do.
        unsafe { &*(std::ptr::slice_from_raw_parts(address as *const (), len) as *const Self) }
    }

    #[inline(always)]
    pub(crate) fn address(&self) -> usize {
        self.places.get().cast::<()>() as usize
    }

    /// The number of elements on each PE.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.places.get().len()
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The names of the elements, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &SymCell<T>> + ExactSizeIterator {
        (0..self.len()).map(|index| &self[index])
    }

    /// Copies this PE's own elements into `dest`.
    ///
    /// # Panics
    /// If the lengths differ.
    #[inline]
    #[track_caller]
    pub fn load(&self, dest: &mut [T]) {
        assert_eq!(dest.len(), self.len(), "the lengths differ");
        // SAFETY: both hold this many elements.
        unsafe { direct::copy::<T>(dest.as_mut_ptr().cast(), self.address() as _, dest.len()) }
    }

    /// Overwrites this PE's own elements with `source`.
    ///
    /// # Panics
    /// If the lengths differ.
    #[inline]
    #[track_caller]
    pub fn store(&self, source: &[T]) {
        assert_eq!(self.len(), source.len(), "the lengths differ");
        // SAFETY: both hold this many elements.
        unsafe { direct::copy::<T>(self.address() as _, source.as_ptr().cast(), source.len()) }
    }

    /// Sets each of this PE's own elements to `value`.
    pub fn fill(&self, value: T) {
        self.iter().for_each(|element| element.store(value));
    }

    /// A copy of this PE's own elements.
    pub fn to_vec(&self) -> Vec<T> {
        let mut copy = vec![T::zeroed(); self.len()];
        self.load(&mut copy);
        copy
    }

    /// Where `pe`'s elements are mapped in this process, if they are, as `shmem_ptr` gives it.
    /// Using the pointer is `unsafe`, and is wrong once the array is lent or dropped.
    pub fn as_ptr_on(&self, pe: usize) -> Option<*mut T> {
        let runtime = farside_core::lifecycle::active().ok()?;
        let pe = runtime.world().pe_at(pe.try_into().ok()?)?;
        Some(runtime.pointer(self.address(), pe)?.cast())
    }

    /// A slice that panics at the same indices, in the same words.
    #[inline(always)]
    fn bounds(&self) -> &[()] {
        // SAFETY: the units have no size, and nothing writes them.
        unsafe { &*self.places.get() }
    }
}

impl<T: Pod> SymCell<T> {
    /// # Safety
    /// As for [`SymSlice::at`].
    #[inline(always)]
    pub(crate) unsafe fn at<'a>(address: usize) -> &'a Self {
        // SAFETY: the value has no size, so any address but null will do.
        unsafe { &*(address as *const Self) }
    }

    #[inline(always)]
    pub(crate) fn address(&self) -> usize {
        self.place.get() as usize
    }

    /// This element as a run of one, for a collective or a transfer that takes runs.
    #[inline(always)]
    pub fn as_slice(&self) -> &SymSlice<T> {
        // SAFETY: it names the same element, for the same time.
        unsafe { SymSlice::at(self.address(), 1) }
    }

    /// This PE's own value.
    #[inline(always)]
    pub fn load(&self) -> T {
        // SAFETY: the element is live and aligned.
        unsafe { direct::read(self.address() as _) }
    }

    /// Overwrites this PE's own value.
    #[inline(always)]
    pub fn store(&self, value: T) {
        // SAFETY: the element is live, aligned and not lent.
        unsafe { direct::write(self.address() as _, value) }
    }
}

impl<T: Pod> Index<usize> for SymSlice<T> {
    type Output = SymCell<T>;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: usize) -> &SymCell<T> {
        let () = self.bounds()[index];
        // SAFETY: the element is one of these.
        unsafe { SymCell::at(self.address() + index * size_of::<T>()) }
    }
}

macro_rules! index_by_range {
    ($($range:ty, $start:expr;)*) => {$(
        impl<T: Pod> Index<$range> for SymSlice<T> {
            type Output = Self;

            #[inline(always)]
            #[track_caller]
            fn index(&self, range: $range) -> &Self {
                let start: fn(&$range) -> usize = $start;
                let (start, len) = (start(&range), self.bounds()[range].len());
                // SAFETY: the elements are among these.
                unsafe { Self::at(self.address() + start * size_of::<T>(), len) }
            }
        }
    )*};
}

index_by_range! {
    Range<usize>, |range| range.start;
    RangeFrom<usize>, |range| range.start;
    RangeInclusive<usize>, |range| *range.start();
    RangeTo<usize>, |_| 0;
    RangeToInclusive<usize>, |_| 0;
    RangeFull, |_| 0;
}

/// Shows this PE's own elements.
impl<T: Pod + fmt::Debug> fmt::Debug for SymSlice<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// Shows this PE's own value.
impl<T: Pod + fmt::Debug> fmt::Debug for SymCell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.load().fmt(f)
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Sym<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for SymVar<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
