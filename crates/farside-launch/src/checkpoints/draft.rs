//! A checkpoint on its way to disk. Every node adds its parts to one folder, and the node that
//! finds them all there gives the folder its final name.

use crc32c::crc32c_append;
use farside_proto::checkpoint::Id;
use farside_sys::checkpoints::disk::{self, CHUNK_BYTES, Folder};
use rustix::fs::{Advice, fadvise};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const DISCARDED: &str = "discarded";

pub struct Draft {
    pub id: Id,
    pub path: PathBuf,
}

impl Draft {
    pub fn new(directory: &Path, run: u64, id: Id) -> Self {
        let mut path = Folder::new(directory, id.number()).path;
        path.set_extension(format!("partial-{run:016x}-{:x}", id.0));
        Self { id, path }
    }

    /// The drafts of any run, and those that it was discarding when it died.
    pub fn all(directory: &Path) -> io::Result<Vec<Self>> {
        let draft = |name: String| {
            let (run, id) = name.split_once(".partial-")?.1.split_once('-')?;
            let id = id.split('.').next()?;
            let [run, id] = [run, id].map(|hex| u64::from_str_radix(hex, 16).ok());
            let (draft, path) = (Self::new(directory, run?, Id(id?)), directory.join(&name));
            (path == draft.path || path == draft.sibling(DISCARDED))
                .then_some(Self { path, ..draft })
        };
        Ok(disk::names(directory)?
            .into_iter()
            .filter_map(draft)
            .collect())
    }

    fn sibling(&self, suffix: &str) -> PathBuf {
        let mut name = self.path.clone().into_os_string();
        name.push(format!(".{suffix}"));
        name.into()
    }

    pub fn begin(&self) -> io::Result<()> {
        match fs::create_dir(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            created => created,
        }
    }

    pub fn has(&self, pe: u32) -> bool {
        self.path.join(disk::part_name(pe)).exists()
    }

    /// Adds the part of `pe`, whose bytes `read` gives by offset. `is_wanted` is asked after each
    /// piece has been read, and the part is dropped unless it always says yes.
    pub fn add(
        &self,
        pe: u32,
        bytes: u64,
        read: impl Fn(u64, &mut [u8]) -> io::Result<()>,
        is_wanted: impl Fn() -> bool,
    ) -> io::Result<bool> {
        // The usual permissions, and a name that a node's earlier supervisor can't be using.
        let mut file =
            tempfile::Builder::new().make_in(&self.path, |path| File::create_new(path))?;
        let (mut buffer, mut checksum) = (vec![0; CHUNK_BYTES.min(bytes as usize)], 0);
        for offset in (0..bytes).step_by(CHUNK_BYTES) {
            let piece = &mut buffer[..CHUNK_BYTES.min((bytes - offset) as usize)];
            read(offset, piece)?;
            if !is_wanted() {
                return Ok(false);
            }
            checksum = crc32c_append(checksum, piece);
            file.as_file_mut().write_all(piece)?;
        }
        file.as_file_mut().write_all(&checksum.to_le_bytes())?;
        file.as_file().sync_all()?;
        // The job has better uses for the memory. This is only advice.
        let _ = fadvise(file.as_file(), 0, None, Advice::DontNeed);
        file.persist(self.path.join(disk::part_name(pe)))?;
        Ok(true)
    }

    /// Makes the draft the checkpoint `folder` if it has all its parts, and says whether it did.
    pub fn publish(&self, pes: u32, folder: &Folder) -> io::Result<bool> {
        let names = disk::names(&self.path)?;
        let parts = names.iter().filter(|name| disk::is_part_name(name));
        if parts.count() < pes as usize {
            return Ok(false);
        }
        sync_directory(&self.path)?;
        fs::rename(&self.path, &folder.path)?;
        folder.path.parent().map_or(Ok(()), sync_directory)?;
        Ok(true)
    }

    /// The new name comes first, so that another node can't publish what is half deleted. A draft
    /// that stays does no harm, and is tried again later.
    pub fn discard(&self) {
        let doomed = match self.path.extension().is_some_and(|it| it == DISCARDED) {
            true => self.path.clone(),
            false => self.sibling(DISCARDED),
        };
        let _ = fs::rename(&self.path, &doomed);
        let _ = fs::remove_dir_all(doomed);
    }
}

fn sync_directory(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some network file systems have no need of it, and refuse.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        synced => synced,
    }
}

/// Removes the checkpoints that two newer, whole ones have made needless. The data of those from
/// other runs is verified before they count.
pub fn prune(directory: &Path, run: u64) -> io::Result<()> {
    let mut whole = 0;
    for folder in Folder::all(directory)? {
        if whole < 2 {
            let checked = folder.for_each_part(|part| match part.contents.manifest.label.run {
                theirs if theirs == run => Ok(()),
                _ => part.verify(),
            });
            whole += u32::from(checked.is_ok());
        } else if folder.label().err().is_none_or(|fault| fault.is_damage()) {
            remove(&folder);
        }
    }
    Ok(())
}

/// Leaves files that are not ours, and then their folder. Another node may be at it too.
fn remove(folder: &Folder) {
    if !folder.path.is_symlink() {
        for name in disk::names(&folder.path).unwrap_or_default() {
            if disk::is_part_name(&name) {
                let _ = fs::remove_file(folder.path.join(name));
            }
        }
        let _ = fs::remove_dir(&folder.path);
    }
}
