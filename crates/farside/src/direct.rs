//! The inline path: loads and stores on the memory of this node's PEs.

use crate::error::Result;
use bytemuck::Pod;
use farside_core::{FastPath, Heaps, lifecycle};
use std::mem::transmute_copy;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, fence};

// SAFETY: the table is all integers.
static TABLE: FastPath = unsafe { std::mem::zeroed() };
// SAFETY: likewise.
static HEAPS: Heaps = unsafe { std::mem::zeroed() };

extern "C" fn load() {
    #[cfg(feature = "test")]
    crate::test::launch_if_asked();
    // SAFETY: this is the constructor.
    unsafe { lifecycle::load(&TABLE, &HEAPS, || false) }
}

// SAFETY: the section holds functions of this type. A low number runs before the default priority.
#[unsafe(link_section = ".init_array.00101")]
#[used]
static CONSTRUCTOR: extern "C" fn() = load;

/// Where `pe`'s copy of the heap's object at `address` is mapped, unless the library must be called.
#[inline(always)]
pub(crate) fn reach(address: usize, pe: usize) -> Option<*mut u8> {
    if pe < HEAPS.pes.load(Acquire) {
        let offset = address.wrapping_sub(Heaps::ADDRESS);
        // SAFETY: the table never counts more entries than it has.
        let (size, view) = unsafe { (HEAPS.size.get_unchecked(pe), HEAPS.view.get_unchecked(pe)) };
        if offset < size.load(Acquire) {
            return Some((view.load(Relaxed) + offset) as *mut u8);
        }
    }
    rarely();
    let region = FastPath::HEAP_REGION;
    if pe >= TABLE.pes.load(Acquire) {
        return None;
    }
    let offset = address.wrapping_sub(TABLE.start[region].load(Relaxed));
    if offset >= TABLE.size[region].load(Relaxed) {
        return None;
    }
    let views = TABLE.views[region].load(Relaxed) as *const AtomicUsize;
    // SAFETY: a region of some size has a view for each PE, in an array that is never freed.
    let view = unsafe { &*views.add(pe) }.load(Relaxed);
    (view != 0).then(|| (view + offset) as *mut u8)
}

/// Tells the compiler that the branch which calls it is the rare one.
#[cold]
#[inline(always)]
fn rarely() {}

/// Passes on the outcome of a call that left the inline path. With an error that it can't trace, the
/// compiler branches here. Otherwise it merges the outcomes, and tests the inline path's too.
#[inline(always)]
pub(crate) fn rejoin<T>(outcome: Result<T>) -> Result<T> {
    outcome.map_err(std::hint::black_box)
}

/// Whether calls may skip the library.
#[inline(always)]
pub(crate) fn is_open() -> bool {
    TABLE.pes.load(Relaxed) != 0
}

/// Whether every operation so far was a plain load or store.
#[inline(always)]
pub(crate) fn only_stores() -> bool {
    is_open() && TABLE.all_direct.load(Relaxed) != 0
}

/// Runs `word` with `A` as the atomic integer that fits `T`, or else `other`.
macro_rules! by_width {
    ($t:ty, $word:expr, $other:expr) => {
        by_width!($t, $word, $other, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
    };
    ($t:ty, $word:expr, $other:expr, $($width:literal $atomic:ty),*) => {
        match (size_of::<$t>(), align_of::<$t>()) {
            $(($width, $width) => {
                type A = $atomic;
                $word
            })*
            _ => $other,
        }
    };
}

/// # Safety
/// `from` must be valid and aligned for a `T`. Others may be writing it.
#[inline(always)]
pub(crate) unsafe fn read<T: Pod>(from: *const u8) -> T {
    // SAFETY: the caller vouches for the pointer, and any bytes are a `T`.
    let value = unsafe {
        by_width!(
            T,
            transmute_copy(&A::from_ptr(from as *mut _).load(Relaxed)),
            from.cast::<T>().read_volatile()
        )
    };
    // A get is complete on return, so no later load may overtake it.
    fence(Acquire);
    value
}

/// # Safety
/// `to` must be valid and aligned for a `T`. Others may be using it.
#[inline(always)]
pub(crate) unsafe fn write<T: Pod>(to: *mut u8, value: T) {
    // SAFETY: the caller vouches for the pointer, and a `T` has no padding.
    unsafe {
        by_width!(
            T,
            A::from_ptr(to.cast()).store(transmute_copy(&value), Relaxed),
            to.cast::<T>().write_volatile(value)
        )
    }
}

/// Copies elements that others may be using. The ranges may overlap.
///
/// # Safety
/// Both must be valid and aligned for `count` elements.
#[inline(always)]
pub(crate) unsafe fn copy<T: Pod>(to: *mut u8, from: *const u8, count: usize) {
    // SAFETY: passed on from the caller.
    unsafe {
        if count == 1 {
            // Programs wait on words and reset them, and `memmove` may store a short copy twice.
            return write::<T>(to, read(from));
        }
        hide(to, from);
        std::ptr::copy(from.cast::<T>(), to.cast(), count);
        hide(to, from);
    }
    fence(Acquire);
}

/// Makes the compiler assume that both buffers have changed, so that it can't read a racing source
/// again in place of the copy that it made.
#[inline(always)]
fn hide(to: *mut u8, from: *const u8) {
    // SAFETY: the assembly is a comment.
    unsafe {
        std::arch::asm!("/* {} {} */", in(reg) to, in(reg) from, options(nostack, preserves_flags))
    }
}
