//! Where the executable keeps its global variables.

use crate::mapping::page_size;
use std::ffi::{c_int, c_void};
use std::ops::Range;

/// A stretch of writable global variables.
#[derive(Clone, Debug)]
pub struct Segment {
    pub addresses: Range<usize>,
    /// Where the part that comes from the file ends, and the zeroed part starts.
    pub initialised_end: usize,
}

impl Segment {
    /// The whole pages that hold the segment.
    pub fn pages(&self) -> Range<usize> {
        let page = page_size();
        self.addresses.start / page * page..self.addresses.end.next_multiple_of(page)
    }
}

/// The layout of the running executable.
#[derive(Clone, Debug, Default)]
pub struct Image {
    /// In ascending order. The medium code model makes two.
    pub writable: Vec<Segment>,
    /// Code and constants, including those that are sealed after relocation.
    pub constant: Vec<Range<usize>>,
    /// False if the C library is linked in, and so has its own state among the globals.
    pub is_dynamic: bool,
}

impl Image {
    pub fn of_executable() -> Self {
        unsafe extern "C" fn first(
            info: *mut libc::dl_phdr_info,
            _: usize,
            image: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader describes a loaded object, and `image` is the one passed below.
            unsafe {
                let headers =
                    std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
                *image.cast() = Image::from_headers((*info).dlpi_addr as usize, headers);
            }
            // The executable comes first, so stop.
            1
        }
        let mut image = Self::default();
        // SAFETY: the callback matches the loader's signature, and `image` outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut image).cast()) };
        image
    }

    fn from_headers(bias: usize, headers: &[libc::Elf64_Phdr]) -> Self {
        let of_type = |kind| headers.iter().filter(move |header| header.p_type == kind);
        let extent = |header: &libc::Elf64_Phdr| {
            let start = bias + header.p_vaddr as usize;
            start..start + header.p_memsz as usize
        };
        let sealed = of_type(libc::PT_GNU_RELRO).next().map_or(0..0, extent);
        let mut image = Self {
            is_dynamic: of_type(libc::PT_INTERP).next().is_some(),
            ..Self::default()
        };
        for header in of_type(libc::PT_LOAD) {
            let Range { start, end } = extent(header);
            let first_writable = match header.p_flags & libc::PF_W {
                0 => end,
                _ if sealed.contains(&start) => sealed.end.min(end),
                _ => start,
            };
            if start < first_writable {
                image.constant.push(start..first_writable);
            }
            if first_writable < end {
                let initialised_end = start + header.p_filesz as usize;
                image.writable.push(Segment {
                    addresses: first_writable..end,
                    initialised_end,
                });
            }
        }
        image
    }

    /// The pages from the first writable one to the last.
    pub fn writable_span(&self) -> Range<usize> {
        match (self.writable.first(), self.writable.last()) {
            (Some(first), Some(last)) => first.pages().start..last.pages().end,
            _ => 0..0,
        }
    }

    /// A nonzero number that tells layouts apart, wherever they are loaded.
    pub fn digest(&self) -> u64 {
        let base = self.writable_span().start;
        let ranges = self
            .writable
            .iter()
            .map(|segment| &segment.addresses)
            .chain(&self.constant);
        let bounds = ranges.flat_map(|range| [range.start, range.end]);
        bounds.fold(0u64, |digest, bound| {
            (digest ^ bound.wrapping_sub(base) as u64)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(29)
        }) | 1
    }
}
