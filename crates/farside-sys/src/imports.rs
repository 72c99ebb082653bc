//! The functions that loaded objects import, and pointing their calls at others.

use crate::image::{LoadedObject, find_object};
use crate::mapping::page_size;
use rustix::mm::{MprotectFlags, mprotect};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;

/// The relocations of a pointer among the data, and of the two kinds of entry in the offset table.
const POINTER: u32 = if cfg!(target_arch = "x86_64") { 1 } else { 257 };
const TABLE_ENTRIES: [u32; 2] = match cfg!(target_arch = "x86_64") {
    true => [6, 7],
    false => [1025, 1026],
};

#[repr(C)]
struct Relocation {
    offset: usize,
    info: u64,
    addend: isize,
}

struct Import<'a> {
    name: &'a CStr,
    /// Where the object keeps the function's address.
    slot: usize,
    is_pointer: bool,
}

/// The executable or a shared library.
pub struct Importer<'a>(&'a LoadedObject<'a>);

/// Visits the executable, and then each library.
pub fn each_importer(mut visit: impl FnMut(&Importer)) {
    find_object(|object| -> Option<()> {
        visit(&Importer(object));
        None
    });
}

/// A number that grows whenever an object is loaded.
pub fn loads() -> u64 {
    unsafe extern "C" fn read(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object, and `to` is the one passed below.
        unsafe { to.cast::<u64>().write((*info).dlpi_adds) };
        1
    }
    let mut loads = 0u64;
    // SAFETY: the callback matches the loader's signature, and `loads` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(read), (&raw mut loads).cast()) };
    loads
}

pub fn is_in_executable(address: usize) -> bool {
    find_object(|executable| Some(executable.segment_at(address).is_some())) == Some(true)
}

/// The function of the C or C++ library that calls of `name` reach, or whatever replaces it.
pub fn definition(name: &CStr) -> Option<usize> {
    let find = |handle| {
        // SAFETY: the handle is the loader's, and the name is a C string.
        Some(unsafe { libc::dlsym(handle, name.as_ptr()) } as usize).filter(|&at| at != 0)
    };
    let is_imported = || find_object(|first| Some(Importer(first).names().any(|n| n == name)));
    let found = find(libc::RTLD_DEFAULT);
    // An executable at a fixed address stands for a function whose address it takes, with a stub
    // that jumps through its own table.
    if found.is_some_and(|at| !is_in_executable(at) || is_imported() == Some(false)) {
        return found;
    }
    let libraries = [c"libc.so.6", c"libpthread.so.0", c"libstdc++.so.6"];
    let found = libraries.into_iter().find_map(|library| {
        // SAFETY: this loads nothing. The handle is kept, so that the function stays.
        let handle = unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        find(Some(handle).filter(|handle| !handle.is_null())?)
    });
    // SAFETY: this only clears the failures above, which are not the program's.
    unsafe { libc::dlerror() };
    found
}

impl Importer<'_> {
    pub fn is_executable(&self) -> bool {
        self.0.path.as_os_str().is_empty()
    }

    /// The name of a library's file, without its folder.
    pub fn name(&self) -> &str {
        let name = self.0.path.file_name();
        name.and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn holds(&self, address: usize) -> bool {
        self.0.segment_at(address).is_some()
    }

    /// The symbols that it imports, some more than once.
    pub fn names(&self) -> impl Iterator<Item = &CStr> {
        let imports = self.relocations().filter(|(_, is_defined)| !is_defined);
        imports.map(|(import, _)| import.name)
    }

    /// Where `replacement` gives a function's address and another, makes the object use the other.
    ///
    /// # Safety
    /// The two must have one signature.
    pub unsafe fn redirect(
        &self,
        replacement: impl Fn(&CStr) -> Option<(usize, usize)>,
    ) -> io::Result<()> {
        let page = page_size();
        let sealed = self.0.of_type(libc::PT_GNU_RELRO).next();
        let sealed = sealed.map_or(0..0, |header| self.0.extent(header));
        // The loader rounds both ends down.
        let sealed = sealed.start / page * page..sealed.end / page * page;
        let protect = |flags| {
            // SAFETY: the pages are the object's, and stay readable.
            unsafe { mprotect(sealed.start as *mut c_void, sealed.len(), flags) }
        };
        let mut is_unsealed = false;
        for (import, _) in self.relocations() {
            let Some((real, other)) = replacement(import.name) else {
                continue;
            };
            if !self.is_data(import.slot) {
                continue;
            }
            // SAFETY: the slot is an aligned word of the object's data.
            let slot = unsafe { AtomicUsize::from_ptr(import.slot as *mut usize) };
            let now = slot.load(Relaxed);
            // The program may have changed a pointer, and a weak import may have stayed null.
            if now == other || now == 0 || (import.is_pointer && now != real) {
                continue;
            }
            if sealed.contains(&import.slot) && !is_unsealed {
                protect(MprotectFlags::READ | MprotectFlags::WRITE)?;
                is_unsealed = true;
            }
            slot.store(other, Release);
        }
        if is_unsealed {
            protect(MprotectFlags::READ)?;
        }
        Ok(())
    }

    fn is_data(&self, word: usize) -> bool {
        let mut segments = self.0.of_type(libc::PT_LOAD);
        word.is_multiple_of(align_of::<usize>())
            && segments.any(|header| {
                header.p_flags & libc::PF_W != 0 && self.0.extent(header).contains(&word)
            })
    }

    fn dynamic(&self, tag: usize) -> Option<usize> {
        let section = self.0.extent(self.0.of_type(libc::PT_DYNAMIC).next()?);
        // SAFETY: the section is loaded, and consists of pairs of words.
        let entries: &[[usize; 2]] =
            unsafe { std::slice::from_raw_parts(section.start as *const _, section.len() / 16) };
        let mut entries = entries.iter().take_while(|entry| entry[0] != 0);
        entries.find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// The loader has added the bias already, unless the section is read-only.
    fn table(&self, tag: usize) -> Option<usize> {
        let value = self.dynamic(tag)?;
        let candidates = [value, value.wrapping_add(self.0.bias)];
        candidates.into_iter().find(|&address| self.holds(address))
    }

    /// Each with whether the object defines the symbol itself.
    fn relocations(&self) -> impl Iterator<Item = (Import<'_>, bool)> {
        let symbols = self.table(DT_SYMTAB).zip(self.table(DT_STRTAB));
        let lists = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].map(|(list, size)| {
            let count = self.dynamic(size)? / size_of::<Relocation>();
            // SAFETY: the loader has read this many relocations there.
            Some(unsafe { std::slice::from_raw_parts(self.table(list)? as *const _, count) })
        });
        let relocations = lists.into_iter().flatten().flatten();
        relocations.filter_map(move |relocation: &Relocation| {
            let (symbols, names) = symbols?;
            let (kind, index) = (relocation.info as u32, (relocation.info >> 32) as usize);
            let is_address = kind == POINTER || TABLE_ENTRIES.contains(&kind);
            if !is_address || index == 0 || relocation.addend != 0 {
                return None;
            }
            // SAFETY: the relocation names a symbol of the object, and the symbol a string.
            let (symbol, name) = unsafe {
                let symbol = &*(symbols as *const libc::Elf64_Sym).add(index);
                let name = (names as *const c_char).add(symbol.st_name as usize);
                (symbol, CStr::from_ptr(name))
            };
            let import = Import {
                name,
                slot: self.0.bias.wrapping_add(relocation.offset),
                is_pointer: kind == POINTER,
            };
            Some((import, symbol.st_shndx != 0))
        })
    }
}
