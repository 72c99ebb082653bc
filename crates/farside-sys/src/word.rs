//! Atomic operations on a word whose width is known only at run time.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

/// An operation with its operands, of which a narrow word uses the low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Fetch,
    /// A swap whose old value nobody wants, and which returns 0.
    Set(u64),
    Swap(u64),
    CompareSwap {
        expected: u64,
        value: u64,
    },
    /// Replaces the bits in `mask` only.
    MaskSwap {
        mask: u64,
        value: u64,
    },
    Add(u64),
    And(u64),
    Or(u64),
    Xor(u64),
}

macro_rules! apply {
    ($word:expr, $operation:expr) => {
        match $operation {
            Operation::Fetch => $word.load(Acquire),
            Operation::Set(value) => {
                $word.store(value as _, Release);
                0
            }
            Operation::Swap(value) => $word.swap(value as _, SeqCst),
            Operation::CompareSwap { expected, value } => {
                let (Ok(old) | Err(old)) =
                    $word.compare_exchange(expected as _, value as _, SeqCst, SeqCst);
                old
            }
            Operation::MaskSwap { mask, value } => {
                let mut old = $word.load(Acquire);
                let merge = |old| (u64::from(old) & !mask | value & mask) as _;
                while let Err(newer) = $word.compare_exchange(old, merge(old), SeqCst, SeqCst) {
                    old = newer;
                }
                old
            }
            Operation::Add(value) => $word.fetch_add(value as _, SeqCst),
            Operation::And(value) => $word.fetch_and(value as _, SeqCst),
            Operation::Or(value) => $word.fetch_or(value as _, SeqCst),
            Operation::Xor(value) => $word.fetch_xor(value as _, SeqCst),
        }
    };
}

impl Operation {
    /// Applies the operation, and returns the word's old value.
    ///
    /// # Safety
    /// `word` must be valid and aligned for `width` bytes, which is 2, 4 or 8.
    #[inline(always)]
    pub unsafe fn apply(self, word: *mut u8, width: usize) -> u64 {
        // A locked instruction's cache miss waits for the one before it, and a prefetch's doesn't.
        #[cfg(target_arch = "x86_64")]
        if !matches!(self, Self::Fetch | Self::Set(_)) {
            use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: a prefetch never faults.
            unsafe { _mm_prefetch(word.cast(), _MM_HINT_T0) };
        }
        // SAFETY: the caller vouches for the word.
        unsafe {
            match width {
                8 => apply!(AtomicU64::from_ptr(word.cast()), self),
                4 => apply!(AtomicU32::from_ptr(word.cast()), self).into(),
                _ => apply!(AtomicU16::from_ptr(word.cast()), self).into(),
            }
        }
    }
}

/// Stores the low `width` bytes of `value`.
///
/// # Safety
/// `to` must be valid for `width` bytes, which is 4 or 8.
#[inline]
pub unsafe fn store(to: *mut u8, value: u64, width: usize) {
    // SAFETY: the caller vouches for the pointer.
    unsafe {
        match width {
            8 => to.cast::<u64>().write_unaligned(value),
            _ => to.cast::<u32>().write_unaligned(value as u32),
        }
    }
}
