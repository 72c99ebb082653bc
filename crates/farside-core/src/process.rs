//! This process's place in the job.

use crate::ending;
use crate::error::{Error, Result};
use farside_bootstrap::Launcher;
use farside_sys::board::{Header, Seat};
use farside_sys::image::{Image, Segment};
use farside_sys::job::{Node, layout};
use farside_sys::mapping::Mapping;
use farside_sys::roster::Cluster;
use foreign::Foreign;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

mod admission;
mod departure;
mod foreign;

static PROCESS: OnceLock<std::result::Result<Process, String>> = OnceLock::new();
/// Set when the library loads, if a launcher other than `oshrun` started the process.
static FOREIGN: OnceLock<Foreign> = OnceLock::new();

pub(crate) struct Process {
    pub node: Node,
    /// This PE's index among the node's seats.
    pub index: u32,
    pub pe: u32,
    pub pes: u32,
    pub image: Image,
    /// The job's nodes, unless this is the only one.
    pub cluster: Option<Cluster>,
    /// Closes when the supervisor dies. Only `oshrun` provides one.
    pub lifeline: Option<OwnedFd>,
    /// Why the process can't be a PE. It keeps its seat, so that only one of many says so.
    refusal: Option<String>,
}

impl Process {
    /// The process, if it has a seat so far.
    pub fn current() -> Option<&'static Self> {
        PROCESS.get()?.as_ref().ok()
    }

    /// The segments that live in the node's file, with their offsets there. A PE with no
    /// neighbour keeps its globals where they are.
    fn shared_segments(&self) -> impl Iterator<Item = (&Segment, u64)> {
        let span = self.image.writable_span();
        let first = layout::GLOBALS + u64::from(self.index) * span.len() as u64;
        segments_from(&self.image, first)
            .filter(|_| self.node.seats().len() > 1 && self.refusal.is_none())
    }

    pub fn is_replacement(&self) -> bool {
        self.node.incarnation(self.index) > 1
    }

    /// Makes the supervisor, if there is one, look at this PE's seat.
    pub fn tell_supervisor(&self) -> Result<()> {
        match self.is_supervised() {
            true => self
                .node
                .send_mail()
                .map_err(Error::system("write to the supervisor")),
            false => Ok(()),
        }
    }

    /// Whether `oshrun` started this PE.
    pub fn is_supervised(&self) -> bool {
        self.lifeline.is_some()
    }

    /// One mapping with each seat's globals at `index * image.writable_span().len()`. Call it
    /// once, and only on a node of several PEs.
    pub fn map_neighbours_globals(&self) -> io::Result<Mapping> {
        if let Some(foreign) = FOREIGN.get() {
            return foreign.take_neighbours_globals();
        }
        let len = self.node.seats().len() * self.image.writable_span().len();
        Mapping::shared(self.node.memory(), layout::GLOBALS, len.max(1), 0)
    }

    /// Collective over a job of several nodes: gives every PE's address card, by PE.
    pub fn exchange_cards(&self, card: &[u8]) -> Result<Vec<Vec<u8>>> {
        if let Some(launcher) = launcher() {
            return foreign::exchange_cards(self, launcher, card);
        }
        let failed = || Error::system("exchange network addresses");
        self.node.post_card(self.index, card).map_err(failed())?;
        // The wait loop needs the network to tell a slow node from a deadlock, and there is none yet.
        loop {
            if let Some(cards) = self.node.cards().map_err(failed())? {
                return Ok(cards);
            }
            if ending::has_begun() {
                return Err(Error::Ending.into());
            }
            self.node.await_cards(Duration::from_millis(50));
        }
    }

    /// The last act of the PE that ended the job over a mistake or a crash, after it has flushed
    /// its files. It rings the bell, and has a foreign launcher kill the PEs that don't follow.
    pub fn abort_launcher(&self, status: u8) {
        if let Some(launcher) = launcher() {
            departure::abort(self, launcher, status);
        }
    }

    /// Parts from a foreign launcher in a fatal signal's handler, once the job is ending. It returns
    /// if the signal is to take its course.
    pub fn leave_launcher_after_crash(&self, status: u8) {
        if let Some(launcher) = launcher() {
            departure::depart_after_crash(self, launcher, status);
        }
    }

    /// Tells a foreign launcher that this PE's exit is orderly, once the other PEs have flushed
    /// their files too. Unless the job is ending, that is left to a handler which `exit` runs
    /// after the runtime's, and which knows the status.
    pub fn leave_launcher(&self) {
        if let (Some(launcher), Some(ending)) = (launcher(), self.header().ending()) {
            departure::depart(self, launcher, ending.status);
        }
    }

    pub fn header(&self) -> &Header {
        self.node.header()
    }

    pub fn seat(&self) -> &Seat {
        &self.node.seats()[self.index as usize]
    }

    /// The seat of `pe`, if it is on this node.
    pub fn seat_of(&self, pe: u32) -> Option<&Seat> {
        let seats = self.node.seats();
        seats
            .binary_search_by_key(&pe, |seat| seat.pe.load(Relaxed))
            .ok()
            .map(|index| &seats[index])
    }
}

/// The foreign launcher, once this process has spoken to it.
fn launcher() -> Option<&'static Launcher> {
    FOREIGN.get()?.launcher()
}

/// Whether the process holds any part of a job, even before it has a seat.
pub(crate) fn is_attached() -> bool {
    Process::current().is_some() || FOREIGN.get().is_some()
}

/// The globals that live in shared memory, each with its file and its offset there.
pub(crate) fn shared_globals() -> Vec<(BorrowedFd<'static>, u64, &'static Segment)> {
    match (FOREIGN.get(), Process::current()) {
        (Some(foreign), _) => segments_from(&foreign.image, 0)
            .map(|(segment, offset)| (foreign.globals.as_fd(), offset, segment))
            .collect(),
        (None, Some(process)) => process
            .shared_segments()
            .map(|(segment, offset)| (process.node.memory(), offset, segment))
            .collect(),
        (None, None) => Vec::new(),
    }
}

/// The job's descriptors, which no other process may keep.
pub(crate) fn descriptors() -> impl Iterator<Item = BorrowedFd<'static>> {
    let process = Process::current();
    let others = [
        process.and_then(|process| Some(process.lifeline.as_ref()?.as_fd())),
        FOREIGN.get().map(|foreign| foreign.globals.as_fd()),
        launcher().and_then(Launcher::descriptor),
    ];
    let node = process.map(|process| process.node.descriptors());
    node.into_iter()
        .flatten()
        .chain(others.into_iter().flatten())
}

/// The writable segments, with their offsets in a file that holds them from `first`.
fn segments_from(image: &Image, first: u64) -> impl Iterator<Item = (&Segment, u64)> {
    let start = image.writable_span().start;
    let offset = move |segment: &Segment| first + (segment.pages().start - start) as u64;
    image
        .writable
        .iter()
        .map(move |segment| (segment, offset(segment)))
}
