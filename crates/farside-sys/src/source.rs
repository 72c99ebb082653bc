//! The line of the program's own source that this thread is at.

use crate::image::{LoadedObject, find_object};
use addr2line::Loader;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Libraries whose lines would not help, even where they have debug information.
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
    let (mut found, mut loaders) = (None, HashMap::new());
    backtrace::trace(|frame| {
        // A return address is just past its call.
        let ip = frame.ip() as usize;
        let instruction = if Some(ip) == fault {
            ip
        } else {
            ip.wrapping_sub(1)
        };
        found = find_object(|object| {
            object
                .segment_at(instruction)
                .map(|_| (file_of(object), object.bias))
        })
        .and_then(|(file, bias)| {
            let loader = loaders
                .entry(file?)
                .or_insert_with_key(|file| Loader::new(file).ok());
            line_of(loader.as_ref()?, (instruction - bias) as u64)
        });
        found.is_none()
    });
    found
}

/// The file to read, unless the object is a system library.
fn file_of(object: &LoadedObject) -> Option<PathBuf> {
    let Some(name) = object.path.file_name() else {
        // This finds the executable even if it has been replaced, or never had a name.
        return Some("/proc/self/exe".into());
    };
    let is_system = SYSTEM_LIBRARIES
        .iter()
        .any(|library| name.as_encoded_bytes().starts_with(library.as_bytes()));
    (!is_system).then(|| object.path.to_owned())
}

fn line_of(loader: &Loader, address: u64) -> Option<String> {
    let mut inlined = loader.find_frames(address).ok()?;
    while let Some(frame) = inlined.next().ok()? {
        let place = frame
            .location
            .and_then(|location| Some((Path::new(location.file?), location.line?)));
        if let Some((file, line)) = place.filter(|(file, _)| !is_ours(file)) {
            let folder = std::env::current_dir().unwrap_or_default();
            return Some(format!(
                "{}:{line}",
                file.strip_prefix(folder).unwrap_or(file).display()
            ));
        }
    }
    None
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
