//! Copies between memory that other processes may be using.

/// Copies `len` bytes, which may overlap. A word is stored exactly once, because programs wait on
/// words and reset them, and `memmove` may store a short copy twice.
///
/// # Safety
/// Both ranges must be valid. A race gives unspecified bytes.
#[inline(always)]
pub unsafe fn bytes(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: each arm accesses exactly `len` bytes.
    unsafe {
        match len {
            8 => one::<u64>(to, from),
            4 => one::<u32>(to, from),
            2 => one::<u16>(to, from),
            _ => std::ptr::copy(from, to, len),
        }
    }
}

/// # Safety
/// Both pointers must be valid for a `T`, aligned or not.
#[inline(always)]
pub(crate) unsafe fn one<T>(to: *mut u8, from: *const u8) {
    // SAFETY: the caller vouches for the pointers.
    unsafe {
        to.cast::<T>()
            .write_unaligned(from.cast::<T>().read_unaligned())
    }
}
