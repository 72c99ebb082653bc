//! The supervisor's thread that writes its node's parts of checkpoints to disk.
//!
//! The PEs request a commit when they find all nodes' keepers free, and then keep it in memory until
//! it is written. A keeper with no request writes the newest commit for as long as that lasts.

use super::Directory;
use super::draft::{self, Draft};
use crate::error::{Context, Error};
use farside_proto::checkpoint::Id;
use farside_sys::checkpoints::desk::Desk;
use farside_sys::checkpoints::disk::Folder;
use farside_sys::checkpoints::store::Store;
use farside_sys::job::Node;
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// A PE may die between committing and ringing.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// Dropping it, once the PEs are gone, waits until the newest commit is durable.
pub struct Keeper {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
    _marker: File,
}

struct Shared {
    desk: Desk,
    is_ending: AtomicBool,
}

impl Keeper {
    /// Call it before any PE starts. `pes` is the job's size.
    pub fn start(node: &Node, pes: u32, directory: &Directory) -> Result<Self, Error> {
        let marker = directory.enter()?;
        let start = || -> io::Result<Self> {
            let desk = Desk::open(node)?;
            desk.set_directory(node, directory.path(), directory.run)?;
            let newest = Folder::all(directory.path())?.first().map(|it| it.number);
            desk.highest.store(newest.unwrap_or(0), SeqCst);
            let is_ending = AtomicBool::new(false);
            let shared = Arc::new(Shared { desk, is_ending });
            let writer = Writer {
                shared: Arc::clone(&shared),
                store: Store::open(node, pes)?,
                pes: node.seats().iter().map(|it| it.pe.load(Relaxed)).collect(),
                directory: directory.clone(),

                unrequested: None,
                failure: None,
            };
            let thread = thread::Builder::new().name("checkpoints".into());
            Ok(Self {
                thread: Some(thread.spawn(|| writer.run())?),
                shared,
                _marker: marker,
            })
        };
        start().cannot(&format!(
            "use {} for checkpoints",
            directory.path().display()
        ))
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.shared.is_ending.store(true, SeqCst);
        self.shared.desk.bell.ring();
        // A panic has printed its message.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Whether the node's keeper has a commit that it is not done with.
pub fn has_unwritten(node: &Node) -> bool {
    Desk::open(node).is_ok_and(|desk| desk.done.get() < desk.committed.get())
}

struct Writer {
    shared: Arc<Shared>,
    store: Store,
    /// This node's.
    pes: Vec<u32>,
    directory: Directory,

    /// The last draft that other nodes may never get to.
    unrequested: Option<Draft>,
    /// Why the last commit could not be written.
    failure: Option<String>,
}

impl Writer {
    fn run(mut self) {
        let shared = Arc::clone(&self.shared);
        let desk = &shared.desk;
        loop {
            let (rings, is_ending) = (desk.bell.rings(), shared.is_ending.load(SeqCst));
            // A commit is requested before it is posted, so it can't be mistaken for unrequested.
            let (committed, pinned) = (desk.committed.get(), desk.pinned());
            if pinned != Id::NONE {
                self.keep(pinned, true);
            } else if committed > desk.done.get() {
                self.keep(committed, false);
            } else if is_ending {
                return self.finish(committed);
            } else {
                desk.bell.sleep(rings, LONGEST_SLEEP);
            }
        }
    }

    fn keep(&mut self, id: Id, is_requested: bool) {
        if is_requested {
            // All keepers were free, so nobody will finish an older draft.
            let drafts = Draft::all(self.directory.path()).unwrap_or_default();
            let older = drafts.iter().filter(|draft| draft.id < id);
            older.for_each(Draft::discard);
        } else if let Some(draft) = self.unrequested.replace(self.draft(id)) {
            draft.discard();
        }
        self.attempt(id);
        self.shared.desk.done.advance(id);
    }

    fn finish(mut self, committed: Id) {
        // After a failure on any node, there may be room by now. If not, the user hears it again.
        self.failure = None;
        self.attempt(committed);
        // Another node may know of a commit that the PEs here did not live to hear of.
        let shelves = || self.pes.iter().map(|&pe| self.store.shelf(pe).memory());
        let last = shelves().map(|it| it.begun).max().unwrap_or_default();
        if last > committed && shelves().all(|it| it.begun < last || it.ready == last) {
            self.attempt(last);
        }
    }

    fn draft(&self, id: Id) -> Draft {
        Draft::new(self.directory.path(), self.directory.run, id)
    }

    fn attempt(&mut self, id: Id) {
        let draft = self.draft(id);
        let Err(error) = self.write(&draft) else {
            self.failure = None;
            return;
        };
        // Another node has published the draft, or has given it up and said why.
        if error.kind() == io::ErrorKind::NotFound && self.directory.path().is_dir() {
            return;
        }
        draft.discard();
        let cause = error.to_string();
        if self.failure.as_ref() != Some(&cause) {
            let (number, path) = (id.number(), self.directory.path().display());
            crate::report::print(format_args!(
                "checkpoint {number} is not written to {path}, which keeps its earlier ones: {cause}"
            ));
        }
        self.failure = Some(cause);
    }

    fn write(&self, draft: &Draft) -> io::Result<()> {
        let (store, id) = (&self.store, draft.id);
        let folder = Folder::new(self.directory.path(), id.number());
        if folder.path.exists() {
            return Ok(());
        }
        let mut job_pes = None;
        for slot in self.pes.iter().filter_map(|&pe| store.find(pe, id)) {
            let is_wanted = || store.id(slot) == id && self.shared.desk.requested.get() <= id;
            let contents = store.contents(slot);
            if !is_wanted() {
                return Ok(());
            }
            let contents = contents?;
            let manifest = &contents.manifest;
            if manifest.label.blanks > 0 {
                return Err(io::Error::other("it lacks the PEs that were left blank"));
            }
            if job_pes.replace(manifest.label.pes).is_none() {
                draft.begin()?;
            }
            let read = |offset, piece: &mut [u8]| store.read(slot, offset, piece);
            let pe = manifest.number;
            if !draft.has(pe) && !draft.add(pe, contents.bytes(), read, is_wanted)? {
                return Ok(());
            }
        }
        match job_pes {
            Some(pes) if draft.publish(pes, &folder)? => {
                draft::prune(self.directory.path(), self.directory.run)
            }
            _ => Ok(()),
        }
    }
}
