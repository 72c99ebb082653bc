//! The files that hold each PE's global variables, which exist before the node's own file does.

use farside_sys::mapping::Mapping;
use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};
use std::io;
use std::os::fd::{AsFd, OwnedFd};

/// Makes an empty file of `len` bytes, which closes on exec.
pub fn create_globals_file(len: usize) -> io::Result<OwnedFd> {
    let limit = getrlimit(Resource::Fsize).current;
    if limit.is_some_and(|limit| limit < len as u64) {
        return Err(io::Error::other(
            "the file size limit also applies to shared memory: lift it with `ulimit -f unlimited`",
        ));
    }
    let file = memfd_create("farside-globals", MemfdFlags::CLOEXEC)?;
    ftruncate(&file, len as u64)?;
    Ok(file)
}

/// Maps `len` bytes of each file, one after another.
pub(crate) fn map_in_a_row(files: &[impl AsFd], len: usize) -> io::Result<Mapping> {
    let row = Mapping::reserve((files.len() * len).max(1))?;
    let access = ProtFlags::READ | ProtFlags::WRITE;
    let flags = MapFlags::SHARED | MapFlags::FIXED | MapFlags::NORESERVE;
    for (index, file) in files.iter().enumerate().filter(|_| len > 0) {
        let start = (row.start() + index * len) as _;
        // SAFETY: the range lies in the reservation, which nobody else knows yet. The advice
        // keeps a core dump from committing the holes, so a refusal is harmless.
        unsafe {
            mm::mmap(start, len, access, flags, file, 0)?;
            let _ = mm::madvise(start, len, Advice::LinuxDontDump);
        }
    }
    Ok(row)
}
