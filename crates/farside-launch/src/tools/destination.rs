//! The files that a tool writes.

use crate::Options;
use crate::error::{Context, Error};
use farside_proto::text::printable;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Reserves each path for what it is to hold. None may be the program, or another of them.
pub fn reserve<const N: usize>(
    options: &Options,
    wanted: [(&Option<PathBuf>, &'static str); N],
) -> Result<[Option<Destination>; N], Error> {
    let program = options.source.as_ref().unwrap_or(&options.command[0]);
    let mut taken = Vec::from_iter(identity(program.as_ref()).map(|it| (it, "the program")));
    let mut reserved = [const { None }; N];
    for (slot, (path, what)) in reserved.iter_mut().zip(wanted) {
        if let Some(path) = path {
            let step = format!("write {what} to {}", shown(path));
            *slot = Some(Destination::reserve(path, what, &mut taken).cannot(&step)?);
        }
    }
    (reserved.iter_mut().flatten()).for_each(Destination::remove_if_new);
    Ok(reserved)
}

pub fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// That of a regular file. Two things may well go to one device.
fn identity(path: &Path) -> Option<[u64; 2]> {
    let file = fs::metadata(path).ok().filter(|file| file.is_file())?;
    Some([file.dev(), file.ino()])
}

/// A file that is known to be writable, but is neither made nor emptied before the first write. So
/// a job that never starts, as when the program was taken for the file, changes nothing.
pub struct Destination {
    pub path: PathBuf,
    /// It is kept open meanwhile, since closing a named pipe would send its reader away.
    file: Option<File>,
    /// It was made only to see whether it can be.
    is_new: bool,
    has_begun: bool,
}

impl Destination {
    /// Refuses a file that is `taken` for something else, and takes it for `what`.
    fn reserve(
        path: &Path,
        what: &'static str,
        taken: &mut Vec<([u64; 2], &'static str)>,
    ) -> io::Result<Self> {
        let is_new = fs::symlink_metadata(path).is_err();
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        let destination = Self {
            path: path.into(),
            file: Some(file),
            is_new,
            has_begun: false,
        };
        if let Some(identity) = identity(path) {
            if let Some((_, other)) = taken.iter().find(|(it, _)| *it == identity) {
                return Err(io::Error::other(format!("that is {other}")));
            }
            taken.push((identity, what));
        }
        Ok(destination)
    }

    fn remove_if_new(&mut self) {
        if std::mem::take(&mut self.is_new) {
            self.file = None;
            // At worst an empty file stays.
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        self.remove_if_new();
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = match &mut self.file {
            Some(file) if self.has_begun || !file.metadata()?.is_file() => file,
            file => file.insert(File::create(&self.path)?),
        };
        self.has_begun = true;
        file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
