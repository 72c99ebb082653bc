//! The line of the program's own source that this thread is at.

use std::ffi::{CStr, c_void};
use std::path::Path;

/// Libraries whose lines would not help, even where their debug information is installed.
const SYSTEM_LIBRARIES: [&str; 7] = [
    "libfarside",
    "libc.so",
    "libpthread",
    "libstdc++",
    "libgfortran",
    "libasan",
    "ld-linux",
];

/// The innermost `file:line` that is neither Farside's nor the system's, given debug information.
/// `fault` is the instruction that a signal interrupted, if any.
pub fn current_line(fault: Option<usize>) -> Option<String> {
    let mut found = None;
    backtrace::trace(|frame| {
        if !in_system_library(frame.ip()) {
            // The resolver steps back from a return address, which a fault's address is not.
            let is_fault = Some(frame.ip() as usize) == fault;
            backtrace::resolve(frame.ip().wrapping_byte_add(is_fault.into()), |symbol| {
                if let (None, Some(file), Some(line)) = (&found, symbol.filename(), symbol.lineno())
                    && !is_ours(file)
                {
                    let folder = std::env::current_dir().unwrap_or_default();
                    found = Some(format!(
                        "{}:{line}",
                        file.strip_prefix(folder).unwrap_or(file).display()
                    ));
                }
            });
        }
        found.is_none()
    });
    found
}

fn in_system_library(instruction: *mut c_void) -> bool {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` leaves a name that is null or a string.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(instruction, &mut info) == 0 || info.dli_fname.is_null() {
            return false;
        }
        CStr::from_ptr(info.dli_fname).to_string_lossy()
    };
    let name = path.rsplit('/').next().unwrap_or_default();
    SYSTEM_LIBRARIES
        .iter()
        .any(|library| name.starts_with(library))
}

fn is_ours(file: &Path) -> bool {
    let has_extension = |extension| file.extension().is_some_and(|found| found == extension);
    let is_inline_code = has_extension("h")
        && file
            .parent()
            .is_some_and(|folder| folder.ends_with("farside"));
    has_extension("rs")
        || is_inline_code
        || file.ends_with("shmem.h")
        || file.starts_with("/usr/include")
}
