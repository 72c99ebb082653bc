//! Where the executable keeps its global variables.

use crate::mapping::page_size;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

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
    /// A digest of the linker's notes, which hold the build's identifier.
    notes: u64,
}

/// The executable or a shared library, as the loader describes it.
pub(crate) struct LoadedObject<'a> {
    /// Empty for the executable.
    pub path: &'a Path,
    /// What was added to the addresses in its file.
    pub bias: usize,
    headers: &'a [libc::Elf64_Phdr],
}

impl LoadedObject<'_> {
    pub fn of_type(&self, kind: u32) -> impl Iterator<Item = &libc::Elf64_Phdr> {
        self.headers
            .iter()
            .filter(move |header| header.p_type == kind)
    }

    pub fn extent(&self, header: &libc::Elf64_Phdr) -> Range<usize> {
        let start = self.bias + header.p_vaddr as usize;
        start..start + header.p_memsz as usize
    }

    pub fn segment_at(&self, address: usize) -> Option<Range<usize>> {
        self.of_type(libc::PT_LOAD)
            .map(|header| self.extent(header))
            .find(|segment| segment.contains(&address))
    }
}

/// The first result that `inspect` gives for a loaded object. The executable comes first.
pub(crate) fn find_object<T>(mut inspect: impl FnMut(&LoadedObject) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(&LoadedObject) -> bool;
    unsafe extern "C" fn call(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a loaded object, and `visit` is the one passed below.
        unsafe {
            let path = Path::new(OsStr::from_bytes(
                CStr::from_ptr((*info).dlpi_name).to_bytes(),
            ));
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            (*visit.cast::<Visit>())(&LoadedObject {
                path,
                bias: (*info).dlpi_addr as usize,
                headers,
            })
            .into()
        }
    }
    let mut found = None;
    let mut visit: Visit = &mut |object| {
        found = inspect(object);
        found.is_some()
    };
    // SAFETY: the callback matches the loader's signature, and `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
    found
}

impl Image {
    pub fn of_executable() -> Self {
        find_object(|executable| Some(Self::of(executable))).unwrap_or_default()
    }

    fn of(object: &LoadedObject) -> Self {
        let (of_type, extent) = (|kind| object.of_type(kind), |header| object.extent(header));
        let sealed = of_type(libc::PT_GNU_RELRO).next().map_or(0..0, extent);
        let notes = of_type(libc::PT_NOTE)
            .map(extent)
            .filter(|note| object.segment_at(note.start).is_some())
            .flatten();
        // SAFETY: these notes lie in a loaded segment.
        let notes = notes.map(|at| unsafe { *(at as *const u8) });
        let mut image = Self {
            is_dynamic: of_type(libc::PT_INTERP).next().is_some(),
            notes: notes.fold(0, |digest, byte| mix(digest, byte.into())),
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

    /// A nonzero number that tells executables apart, wherever they are loaded.
    pub fn digest(&self) -> u64 {
        let base = self.writable_span().start;
        let ranges = self
            .writable
            .iter()
            .map(|segment| &segment.addresses)
            .chain(&self.constant);
        let bounds = ranges.flat_map(|range| [range.start, range.end]);
        bounds.fold(self.notes, |digest, bound| {
            mix(digest, bound.wrapping_sub(base) as u64)
        }) | 1
    }
}

fn mix(digest: u64, word: u64) -> u64 {
    (digest ^ word)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .rotate_left(29)
}
