//! Checked access to symmetric memory, which other threads and processes use at the same time.

use crate::{Error, Region, Result};
use farside_proto::wire::{Address, Atomic, MAX_REGION_LEN, Width};
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, fence};

/// The region that holds the symmetric heap.
pub const HEAP: u8 = 0;
/// The region of [`expose_everything`](crate::Network::expose_everything).
pub const EVERYTHING: u8 = u8::MAX;

pub(crate) struct Memory {
    /// The heap's length here is the part in use.
    regions: Vec<Region>,
    heap_reserved: usize,
    everything: Option<Region>,
}

/// An access that symmetric memory does not allow.
#[derive(Debug, thiserror::Error)]
#[error("{len} bytes at offset {:#x} of region {} are {problem}", at.offset, at.region)]
pub(crate) struct BadAccess {
    at: Address,
    len: usize,
    problem: &'static str,
}

impl From<BadAccess> for Error {
    #[cold]
    fn from(access: BadAccess) -> Self {
        Self::Invalid(access.to_string())
    }
}

const OUTSIDE: &str = "outside symmetric memory";

impl Memory {
    pub fn new(mut regions: Vec<Region>) -> Result<Self> {
        let too_long = regions
            .iter()
            .any(|region| region.len as u64 > MAX_REGION_LEN);
        if too_long || !(1..=255).contains(&regions.len()) {
            return Err(Error::Invalid(
                "there must be 1 to 255 regions of at most 256 TiB".into(),
            ));
        }
        let heap_reserved = std::mem::take(&mut regions[0].len);
        Ok(Self {
            regions,
            heap_reserved,
            everything: None,
        })
    }

    pub fn expose_everything(&mut self) {
        self.everything = Some(Region {
            start: std::ptr::with_exposed_provenance_mut(0),
            len: MAX_REGION_LEN as usize,
            writable: true,
        });
    }

    pub fn globals(&self) -> &[Region] {
        &self.regions[1..]
    }

    /// A region as far as it is mapped, whether in use or not.
    pub fn mapped(&self, region: u8) -> Region {
        if let (EVERYTHING, Some(everything)) = (region, self.everything) {
            return everything;
        }
        let mut mapped = self.regions[usize::from(region)];
        if region == HEAP {
            mapped.len = self.heap_reserved;
        }
        mapped
    }

    /// Returns the old length.
    pub fn set_heap_len(&mut self, len: usize) -> Result<usize> {
        if len > self.heap_reserved {
            let reserved = self.heap_reserved;
            return Err(Error::Invalid(format!(
                "a heap of {len} bytes exceeds the {reserved} reserved"
            )));
        }
        Ok(std::mem::replace(&mut self.regions[0].len, len))
    }

    #[inline(always)]
    pub fn locate(&self, at: Address, len: usize, write: bool) -> Result<*mut u8, BadAccess> {
        let refuse = |problem| Err(BadAccess { at, len, problem });
        let region = match self.regions.get(usize::from(at.region)) {
            Some(region) => region,
            None => match &self.everything {
                Some(everything) if at.region == EVERYTHING => everything,
                _ => return refuse(OUTSIDE),
            },
        };
        if len > region.len || at.offset > (region.len - len) as u64 {
            return refuse(OUTSIDE);
        }
        if write && !region.writable {
            return refuse("read-only");
        }
        Ok(region.start.wrapping_add(at.offset as usize))
    }

    #[inline(always)]
    pub fn locate_word(
        &self,
        at: Address,
        width: Width,
        write: bool,
    ) -> Result<*mut u8, BadAccess> {
        let len = width as usize;
        let word = self.locate(at, len, write)?;
        if word.addr() & (len - 1) != 0 {
            return Err(BadAccess {
                at,
                len,
                problem: "not aligned",
            });
        }
        Ok(word)
    }

    /// Locates the first of `count` blocks, after checking it and the last.
    pub fn locate_blocks(
        &self,
        at: Address,
        len: usize,
        count: usize,
        stride: i64,
        write: bool,
    ) -> Result<*mut u8, BadAccess> {
        let last = i128::from(at.offset) + i128::from(stride) * count.saturating_sub(1) as i128;
        let offset = u64::try_from(last).map_err(|_| BadAccess {
            at,
            len,
            problem: OUTSIDE,
        })?;
        self.locate(Address { offset, ..at }, len, write)?;
        self.locate(at, len, write)
    }
}

/// Copies bytes. An aligned word is read or written whole, and after all earlier copies.
///
/// # Safety
/// Both ranges are valid, and do not overlap.
#[inline(always)]
pub(crate) unsafe fn copy(to: *mut u8, from: *const u8, len: usize) {
    macro_rules! word {
        ($atomic:ty, $plain:ty) => {{
            let (to, from) = (to.cast::<$plain>(), from.cast::<$plain>());
            let value = match from.is_aligned() {
                true => from.read_volatile(),
                false => from.read_unaligned(),
            };
            match to.is_aligned() {
                true => <$atomic>::from_ptr(to).store(value, Release),
                false => to.write_unaligned(value),
            }
        }};
    }
    // SAFETY: Passed on from the caller.
    unsafe {
        match len {
            8 => word!(AtomicU64, u64),
            4 => word!(AtomicU32, u32),
            2 => word!(AtomicU16, u16),
            _ => {
                fence(Release);
                to.copy_from_nonoverlapping(from, len);
            }
        }
    }
}

/// Copies `count` blocks of `len` bytes. Each side is a start and a stride.
///
/// # Safety
/// As for [`copy`], for every block.
#[inline(always)]
pub(crate) unsafe fn copy_blocks(
    to: (*mut u8, isize),
    from: (*const u8, isize),
    len: usize,
    count: usize,
) {
    let (mut target, mut source) = (to.0, from.0);
    for _ in 0..count {
        // SAFETY: Passed on from the caller.
        unsafe { copy(target, source, len) };
        target = target.wrapping_offset(to.1);
        source = source.wrapping_offset(from.1);
    }
}

/// Performs an atomic operation, and returns the old value.
///
/// # Safety
/// The word is valid and aligned, and writable unless it is only fetched.
#[inline(always)]
pub(crate) unsafe fn apply(word: *mut u8, width: Width, atomic: Atomic) -> u64 {
    macro_rules! on {
        ($atomic:ty, $plain:ty) => {{
            let pointer = word.cast::<$plain>();
            let word = || <$atomic>::from_ptr(pointer);
            match atomic {
                // Rust allows no stronger atomic load from read-only memory.
                Atomic::Fetch => {
                    let value = word().load(std::sync::atomic::Ordering::Relaxed);
                    fence(Acquire);
                    value
                }
                Atomic::Swap(value) => word().swap(value as $plain, SeqCst),
                Atomic::CompareSwap { expected, new } => word()
                    .compare_exchange(expected as $plain, new as $plain, SeqCst, SeqCst)
                    .unwrap_or_else(|old| old),
                Atomic::Add(value) => word().fetch_add(value as $plain, SeqCst),
                Atomic::And(value) => word().fetch_and(value as $plain, SeqCst),
                Atomic::Or(value) => word().fetch_or(value as $plain, SeqCst),
                Atomic::Xor(value) => word().fetch_xor(value as $plain, SeqCst),
                Atomic::MaskSwap { mask, new } => word()
                    .fetch_update(SeqCst, SeqCst, |old| {
                        Some(old & !(mask as $plain) | (new & mask) as $plain)
                    })
                    .unwrap_or_else(|old| old),
            }
        }};
    }
    // SAFETY: Passed on from the caller.
    unsafe {
        match width {
            Width::Four => on!(AtomicU32, u32).into(),
            Width::Eight => on!(AtomicU64, u64),
        }
    }
}

#[inline(always)]
pub(crate) fn prefetch(byte: *const u8) {
    // SAFETY: A prefetch never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(byte.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    // SAFETY: As above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) byte, options(nostack, readonly));
    }
}
