//! Moving live pages into and out of a shared file, without touching those that nobody has.

use crate::image::Segment;
use crate::mapping::{Mapping, READ_WRITE, page_size};
use rustix::fs::{self, FallocateFlags, Mode, OFlags, SeekFrom};
use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};
use std::io;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};

/// Below this many bytes, reading zeroed pages is quicker than asking which were touched.
const WORTH_ASKING: usize = 64 << 10;

/// Copies `segment` to `file` at `offset`, where the file must be empty, and maps it back in
/// place. Nothing here allocates, since an allocator may keep its state in the segment.
///
/// # Safety
/// No other thread may write to the segment meanwhile.
pub unsafe fn share(segment: &Segment, file: BorrowedFd<'_>, offset: u64) -> io::Result<()> {
    let (pages, page) = (segment.pages(), page_size());
    let save = |run: Range<usize>| -> io::Result<()> {
        let mut at = run.start;
        while at < run.end {
            // SAFETY: these pages of the segment are mapped, and nobody writes them.
            let bytes = unsafe { std::slice::from_raw_parts(at as *const u8, run.end - at) };
            at += rustix::io::pwrite(file, bytes, offset + (at - pages.start) as u64)?;
        }
        Ok(())
    };
    let mut touched = Touched::new(pages.len() > WORTH_ASKING);
    let mut run_start = pages.start;
    for address in pages.clone().step_by(page) {
        let may_hold_data = address < segment.initialised_end || touched.includes(address / page);
        // SAFETY: as above.
        if !may_hold_data || unsafe { is_zero(address, page) } {
            save(run_start..address)?;
            run_start = address + page;
        }
    }
    save(run_start..pages.end)?;
    let flags = MapFlags::SHARED | MapFlags::FIXED | MapFlags::NORESERVE;
    // SAFETY: the file now holds the same bytes, so no user of the segment sees a change.
    unsafe {
        mm::mmap(
            pages.start as _,
            pages.len(),
            READ_WRITE,
            flags,
            file,
            offset,
        )?
    };
    Ok(())
}

/// Reads word by word, because AddressSanitizer's `memcmp` would object to its red zones.
unsafe fn is_zero(start: usize, len: usize) -> bool {
    // SAFETY: the caller passes a readable page.
    let words = unsafe { std::slice::from_raw_parts(start as *const u64, len / 8) };
    words
        .chunks(32)
        .all(|chunk| chunk.iter().fold(0, |bits, word| bits | word) == 0)
}

/// Which pages are in memory or in swap, read from the kernel a batch at a time.
struct Touched {
    map: Option<OwnedFd>,
    entries: [[u8; 8]; 1024],
    loaded: Range<usize>,
}

impl Touched {
    fn new(ask: bool) -> Self {
        let open = || {
            fs::open(
                c"/proc/self/pagemap",
                OFlags::RDONLY | OFlags::CLOEXEC,
                Mode::empty(),
            )
        };
        Self {
            map: ask.then(open).and_then(Result::ok),
            entries: [[0; 8]; 1024],
            loaded: 0..0,
        }
    }

    /// True when in doubt.
    fn includes(&mut self, page: usize) -> bool {
        const PRESENT_OR_SWAPPED: u64 = 3 << 62;
        let Some(map) = &self.map else { return true };
        if !self.loaded.contains(&page) {
            let read = rustix::io::pread(map, self.entries.as_flattened_mut(), page as u64 * 8);
            self.loaded = page..page + read.unwrap_or(0) / 8;
        }
        self.loaded.is_empty()
            || u64::from_ne_bytes(self.entries[page - self.loaded.start]) & PRESENT_OR_SWAPPED != 0
    }
}

/// Gives a range of `file` back to the system. It reads as zeros afterwards.
pub fn discard(file: BorrowedFd<'_>, range: Range<u64>) -> io::Result<()> {
    if !range.is_empty() {
        let mode = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        fs::fallocate(file, mode, range.start, range.end - range.start)?;
    }
    Ok(())
}

/// A private copy of shared memory, taken before a `fork` for the child to install.
pub struct Snapshot {
    copy: Mapping,
    address: usize,
}

impl Snapshot {
    /// Copies the pages of `file` that are mapped at `addresses` from `offset`. Holes stay holes.
    pub fn take(file: BorrowedFd<'_>, offset: u64, addresses: Range<usize>) -> io::Result<Self> {
        let copy = Mapping::private(addresses.len())?;
        let end = offset + addresses.len() as u64;
        let mut at = offset;
        // Seeking past the last data fails, which ends the loop.
        while let Some(data) = fs::seek(file, SeekFrom::Data(at))
            .ok()
            .filter(|&data| data < end)
        {
            let hole = fs::seek(file, SeekFrom::Hole(data))?.min(end);
            let target = (copy.start() + (data - offset) as usize) as *mut u8;
            // SAFETY: the range lies within `copy`, which nobody else knows yet.
            let target = unsafe { std::slice::from_raw_parts_mut(target, (hole - data) as usize) };
            at = data + rustix::io::pread(file, target, data)? as u64;
        }
        Ok(Self {
            copy,
            address: addresses.start,
        })
    }

    /// Puts the copy in the original's place.
    ///
    /// # Safety
    /// The process must have no other thread, as after `fork`.
    pub unsafe fn install(self) -> io::Result<()> {
        let from = self.copy.range();
        std::mem::forget(self.copy);
        // SAFETY: the copy stands in for the same memory, and nobody uses it meanwhile.
        unsafe {
            mm::mremap_fixed(
                from.start as _,
                from.len(),
                from.len(),
                MremapFlags::MAYMOVE,
                self.address as _,
            )?
        };
        Ok(())
    }
}

/// Replaces a shared mapping of `file` by one that keeps this process's writes to itself.
///
/// # Safety
/// `addresses` must map `file` from `offset`.
pub unsafe fn copy_on_write(
    file: BorrowedFd<'_>,
    offset: u64,
    addresses: Range<usize>,
) -> io::Result<()> {
    let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
    // SAFETY: the new mapping shows the same bytes.
    unsafe {
        mm::mmap(
            addresses.start as _,
            addresses.len(),
            READ_WRITE,
            flags,
            file,
            offset,
        )?
    };
    Ok(())
}

/// Lets go of whatever is mapped at `addresses`, but keeps them from being reused.
///
/// # Safety
/// Nothing may access the range again.
pub unsafe fn abandon(addresses: Range<usize>) {
    let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
    // SAFETY: the caller vouches for the range. A failure only leaves it mapped.
    let _ = unsafe {
        mm::mmap_anonymous(
            addresses.start as _,
            addresses.len(),
            ProtFlags::empty(),
            flags,
        )
    };
}
