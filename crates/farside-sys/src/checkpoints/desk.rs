//! What a node's PEs and the supervisor's thread that writes checkpoints to disk tell each other.

use super::store::{self, Mark};
use crate::bell::Bell;
use crate::job::{Node, layout};
use crate::mapping::Mapping;
use farside_proto::checkpoint::Id;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Every field only grows.
#[repr(C)]
pub struct Notes {
    /// The newest commit. The writer may take it up unasked, at the risk of its being overwritten.
    pub committed: Mark,
    /// The last commit that all nodes agreed to write. It stays until the writer is done with it.
    pub requested: Mark,
    /// The last commit that the writer is done with, for better or worse.
    pub done: Mark,
    /// The highest number of a checkpoint that this node knows of, on disk or in memory.
    pub highest: AtomicU64,
    run: AtomicU64,
    path_len: AtomicU32,
    /// Makes the writer look at the notes.
    pub bell: Bell,
}

pub struct Desk(Mapping);

impl std::ops::Deref for Desk {
    type Target = Notes;

    fn deref(&self) -> &Notes {
        // SAFETY: the mapping holds the notes, which are all atomics and valid for any bytes.
        unsafe { &*(self.0.start() as *const Notes) }
    }
}

impl Desk {
    pub fn open(node: &Node) -> io::Result<Self> {
        store::map(node.memory(), layout::DESK, size_of::<Notes>()).map(Self)
    }

    /// For the supervisor, before it starts any PE.
    pub fn set_directory(&self, node: &Node, path: &Path, run: u64) -> io::Result<()> {
        let room = layout::DIRECTORY..layout::SHELVES;
        let len = node.write(room, path.as_os_str().as_bytes())?;
        self.run.store(run, SeqCst);
        self.path_len.store(len, SeqCst);
        Ok(())
    }

    pub fn directory(&self, node: &Node) -> io::Result<Option<PathBuf>> {
        let path = node.read(layout::DIRECTORY, self.path_len.load(SeqCst))?;
        Ok((!path.is_empty()).then(|| OsString::from_vec(path).into()))
    }

    /// Tells this run's checkpoints on disk from others.
    pub fn run(&self) -> u64 {
        self.run.load(SeqCst)
    }

    /// The commit that must stay in memory for the writer, if any.
    pub fn pinned(&self) -> Id {
        let requested = self.requested.get();
        match requested > self.done.get() {
            true => requested,
            false => Id::NONE,
        }
    }
}
