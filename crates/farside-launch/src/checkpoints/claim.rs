//! Keeping a directory to one job, and showing that all its nodes see the same one.

use super::draft::Draft;
use crate::error::{Context, Error};
use crate::report;
use farside_sys::checkpoints::disk::{self, Folder};
use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

// Both files are empty, so that a job can start and resume on a full disk.
const LOCK: &str = ".farside-lock";
const MARKER: &str = ".farside-run-";

/// How long to wait for the supervisors of a job that has just been killed to finish writing.
const PATIENCE: Duration = Duration::from_secs(2);

/// A claimed directory, as the supervisors are told of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Directory {
    path: OsString,
    pub(super) run: u64,
}

impl Directory {
    pub(super) fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    fn marker(&self) -> PathBuf {
        self.path().join(format!("{MARKER}{:016x}", self.run))
    }

    /// For a supervisor. The file keeps other jobs out, even if the launcher dies first.
    pub(super) fn enter(&self) -> Result<File, Error> {
        let path = self.path().display();
        match File::open(self.marker()) {
            Ok(marker) => {
                // The launcher has warned of a file system without locks.
                let _ = marker.try_lock_shared();
                Ok(marker)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::new(format!(
                "{path} is not the directory that oshrun sees: \
                 --checkpoint-dir needs a file system that all nodes share"
            ))),
            Err(error) => Err(error).cannot(&format!("use {path} for checkpoints")),
        }
    }
}

/// The launcher's hold on a directory, which leaves only checkpoints behind when it is dropped.
pub struct Claim {
    pub directory: Directory,
    _lock: File,
}

impl Claim {
    /// Creates the directory if need be, and clears away what earlier runs left unfinished.
    pub fn take(path: &Path) -> Result<Self, Error> {
        Self::try_to_take(path).cannot(&format!("use {} for checkpoints", path.display()))
    }

    fn try_to_take(path: &Path) -> io::Result<Self> {
        if path.exists() && !path.is_dir() {
            return Err(io::Error::other("it is not a directory"));
        }
        fs::create_dir_all(path)?;

        let deadline = Instant::now() + PATIENCE;
        let lock = loop {
            let file = File::create(path.join(LOCK))?;
            if !lock(&file, deadline)? {
                report::print(format_args!(
                    "the file system of {} has no locks, so nothing keeps a second job out of it",
                    path.display()
                ));
            }
            // The last job removes the file while it holds the lock.
            let inode = file.metadata()?.ino();
            if fs::metadata(path.join(LOCK)).is_ok_and(|now| now.ino() == inode) {
                break file;
            }
        };
        for name in disk::names(path)? {
            if name.starts_with(MARKER) {
                remove_marker(&path.join(name), deadline)?;
            }
        }
        if let Some(number) = sweep(path)? {
            let path = Folder::new(path, number).path;
            report::print(format_args!(
                "skipping {}, which an earlier run left partial",
                path.display()
            ));
        }
        let mut run = [0; 8];
        getrandom(&mut run, GetRandomFlags::empty())?;
        let directory = Directory {
            path: path.into(),
            run: u64::from_ne_bytes(run),
        };
        File::create(directory.marker())?;
        Ok(Self {
            directory,
            _lock: lock,
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Whatever stays, as it must while a supervisor still writes, the next run clears away.
        let path = self.directory.path();
        let swept =
            remove_marker(&self.directory.marker(), Instant::now()).and_then(|()| sweep(path));
        if let Ok(Some(number)) = swept {
            report::print(format_args!(
                "checkpoint {number} is not written to {}: some nodes' parts are missing",
                path.display()
            ));
        }
        let _ = fs::remove_file(path.join(LOCK));
    }
}

/// Discards every draft, and gives the newest one's number if no checkpoint is as new.
fn sweep(path: &Path) -> io::Result<Option<u64>> {
    let newest = Folder::all(path)?.first().map_or(0, |it| it.number);
    let drafts = Draft::all(path)?;
    drafts.iter().for_each(Draft::discard);
    let numbers = drafts.iter().map(|draft| draft.id.number());
    Ok(numbers.max().filter(|&number| number > newest))
}

fn remove_marker(path: &Path, deadline: Instant) -> io::Result<()> {
    let marker = File::options().write(true).open(path)?;
    lock(&marker, deadline)?;
    fs::remove_file(path)
}

/// Gives false on a file system that has no locks.
fn lock(file: &File, deadline: Instant) -> io::Result<bool> {
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(_)) => return Ok(false),
            Err(TryLockError::WouldBlock) if Instant::now() >= deadline => {
                return Err(io::Error::other("another job is using it"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
        }
    }
}
