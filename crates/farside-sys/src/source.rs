//! The line of the program's own source that this thread is at.

use crate::image::{LoadedObject, find_object};
use addr2line::Loader;
use farside_proto::text::printable;
use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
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

/// A line of the program. The file is relative to the current folder, if it is in there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub file: String,
    pub number: u32,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", printable(&self.file), self.number)
    }
}

impl From<&Location<'_>> for Line {
    fn from(place: &Location) -> Self {
        Self {
            file: place.file().into(),
            number: place.line(),
        }
    }
}

/// The innermost `file:line` that is neither Farside's nor the system's, given debug information.
/// `fault` is the instruction that a signal interrupted, if any.
pub fn current_line(fault: Option<usize>) -> Option<String> {
    Lines::new().current(fault).map(|line| line.to_string())
}

/// The debug information that has been read so far.
#[derive(Default)]
pub struct Lines(BTreeMap<PathBuf, Option<Loader>>);

impl Lines {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Like [`current_line`].
    pub fn current(&mut self, fault: Option<usize>) -> Option<Line> {
        let mut found = None;
        backtrace::trace(|frame| {
            // A return address is just past its call.
            let ip = frame.ip() as usize;
            found = self.at(ip.wrapping_sub(usize::from(Some(ip) != fault)));
            found.is_none()
        });
        found
    }

    /// The program's line that an instruction belongs to.
    pub fn at(&mut self, instruction: usize) -> Option<Line> {
        let (file, bias) = object_at(instruction)?;
        let loader = self.0.entry(file);
        let loader = loader.or_insert_with_key(|file| Loader::new(file).ok());
        line_of(loader.as_ref()?, (instruction - bias) as u64)
    }

    /// The current line, and the return addresses and stack pointers above `base` as far as that
    /// line's. Without a line, they end at the first outside the libraries.
    pub(crate) fn frames_to_program(&mut self, base: usize) -> (Option<Line>, Vec<(usize, usize)>) {
        let (mut found, mut frames) = (None, Vec::new());
        backtrace::trace(|frame| {
            let (ip, sp) = (frame.ip() as usize, frame.sp() as usize);
            if sp > base {
                frames.push((ip, sp));
                found = self.at(ip.wrapping_sub(1));
            }
            found.is_none()
        });
        if found.is_none() {
            let outside = frames.iter().position(|frame| object_at(frame.0).is_some());
            frames.truncate(outside.map_or(0, |index| index + 1));
        }
        (found, frames)
    }
}

/// The file that holds an instruction, and what was added to its addresses.
fn object_at(instruction: usize) -> Option<(PathBuf, usize)> {
    let (file, bias) = find_object(|object| {
        let segment = object.segment_at(instruction);
        segment.map(|_| (file_of(object), object.bias))
    })?;
    Some((file?, bias))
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

fn line_of(loader: &Loader, address: u64) -> Option<Line> {
    let mut inlined = loader.find_frames(address).ok()?;
    while let Some(frame) = inlined.next().ok()? {
        let place = frame
            .location
            .and_then(|location| Some((Path::new(location.file?), location.line?)));
        if let Some((file, line)) = place.filter(|(file, _)| !is_ours(file)) {
            let folder = std::env::current_dir().unwrap_or_default();
            return Some(Line {
                file: file
                    .strip_prefix(folder)
                    .unwrap_or(file)
                    .display()
                    .to_string(),
                number: line,
            });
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
        // Clang reaches the C++ library's headers by a detour.
        || file.ancestors().any(|folder| folder.ends_with("include/c++"))
}
