//! Owned ranges of address space.

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};
use std::io;
use std::os::fd::AsFd;
use std::sync::LazyLock;

pub(crate) const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// The size of a transparent huge page, on the machines where it matters.
pub const HUGE_PAGE: usize = 2 << 20;

pub fn page_size() -> usize {
    // rustix would look at the vDSO on the way, which valgrind has unmapped.
    static SIZE: LazyLock<usize> = LazyLock::new(|| {
        // SAFETY: the call only reads the auxiliary vector.
        unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
    });
    *SIZE
}

/// A range of address space, unmapped on drop. It lends no reference to its bytes, because other
/// processes may write them.
#[derive(Debug)]
pub struct Mapping {
    start: usize,
    len: usize,
}

impl Mapping {
    /// Maps `len` bytes of `file` from `offset`, at `hint` if that is free. Pages are committed
    /// on touch. Core dumps leave the range out, since dumping a hole would commit it.
    pub fn shared(file: impl AsFd, offset: u64, len: usize, hint: usize) -> io::Result<Self> {
        let flags = MapFlags::SHARED | MapFlags::NORESERVE;
        // SAFETY: without MAP_FIXED the kernel picks a range that nothing else uses.
        let start = unsafe { mm::mmap(hint as _, len, READ_WRITE, flags, file, offset)? };
        // SAFETY: the advice concerns core dumps only, so a refusal is harmless too.
        let _ = unsafe { mm::madvise(start, len, Advice::LinuxDontDump) };
        Ok(Self {
            start: start as usize,
            len,
        })
    }

    /// Like [`shared`](Self::shared), at a multiple of `alignment` even if the hint is refused.
    pub fn shared_aligned(
        file: impl AsFd,
        offset: u64,
        len: usize,
        mut hint: usize,
        alignment: usize,
    ) -> io::Result<Self> {
        // Another thread may take the room that was found, so a second miss gets another try.
        for _ in 0..4 {
            let mapping = Self::shared(&file, offset, len, hint)?;
            if mapping.start.is_multiple_of(alignment) {
                return Ok(mapping);
            }
            drop(mapping);
            hint = Self::reserve(len + alignment)?
                .start
                .next_multiple_of(alignment);
        }
        Err(io::Error::other(
            "the system keeps refusing an aligned address",
        ))
    }

    /// Maps `len` private zero bytes, committed on touch.
    pub fn private(len: usize) -> io::Result<Self> {
        Self::anonymous(len, READ_WRITE)
    }

    /// Takes `len` bytes of address space and no memory.
    pub fn reserve(len: usize) -> io::Result<Self> {
        Self::anonymous(len, ProtFlags::empty())
    }

    fn anonymous(len: usize, protection: ProtFlags) -> io::Result<Self> {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: without MAP_FIXED the kernel picks a range that nothing else uses.
        let start = unsafe { mm::mmap_anonymous(std::ptr::null_mut(), len, protection, flags)? };
        Ok(Self {
            start: start as usize,
            len,
        })
    }

    pub fn start(&self) -> usize {
        self.start
    }

    /// Replaces the mapping in place, by one that keeps this process's writes to itself if `private`.
    ///
    /// # Safety
    /// It must map `file` from `offset` already.
    pub unsafe fn map_again(&self, file: impl AsFd, offset: u64, private: bool) -> io::Result<()> {
        let sharing = if private {
            MapFlags::PRIVATE
        } else {
            MapFlags::SHARED
        };
        let flags = sharing | MapFlags::FIXED | MapFlags::NORESERVE;
        // SAFETY: the range is ours, and goes on showing the same file.
        unsafe {
            let start = mm::mmap(self.start as _, self.len, READ_WRITE, flags, file, offset)?;
            let _ = mm::madvise(start, self.len, Advice::LinuxDontDump);
        }
        Ok(())
    }

    /// Makes every access to the range fault, or allows them again.
    ///
    /// # Safety
    /// No reference may point into the range while it is closed.
    pub unsafe fn set_open(&self, open: bool) {
        let flags = if open {
            MprotectFlags::READ | MprotectFlags::WRITE
        } else {
            MprotectFlags::empty()
        };
        // SAFETY: the range is ours, and the caller vouches for its users. The call covers
        // whole mappings, so it has none to split and cannot fail.
        let _ = unsafe { mm::mprotect(self.start as _, self.len, flags) };
    }

    /// Frees the pages of a shared mapping at these offsets. Unlike punching a hole in its file, this
    /// is a call that network libraries watch for, to drop their registrations.
    ///
    /// # Safety
    /// No reference may point into them.
    pub unsafe fn discard(&self, pages: std::ops::Range<usize>) -> io::Result<()> {
        assert!(pages.end <= self.len);
        if !pages.is_empty() {
            // SAFETY: the pages are ours, and the caller vouches for their users.
            unsafe {
                mm::madvise(
                    (self.start + pages.start) as _,
                    pages.len(),
                    Advice::LinuxRemove,
                )?
            };
        }
        Ok(())
    }

    /// Puts the first `len` bytes into core dumps.
    pub fn dump_first(&self, len: usize) {
        // SAFETY: the advice concerns core dumps only, so a refusal is harmless too.
        let _ = unsafe { mm::madvise(self.start as _, len.min(self.len), Advice::LinuxDoDump) };
    }

    pub fn range(&self) -> std::ops::Range<usize> {
        self.start..self.start + self.len
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and whoever derives pointers from it keeps it alive.
        let _ = unsafe { mm::munmap(self.start as _, self.len) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_hint_still_gives_an_aligned_mapping() {
        let (file, taken) = (tempfile::tempfile().unwrap(), Mapping::private(1).unwrap());
        let mapping = Mapping::shared_aligned(&file, 0, HUGE_PAGE, taken.start(), 1 << 30).unwrap();
        assert_eq!(mapping.start() % (1 << 30), 0);
    }
}
