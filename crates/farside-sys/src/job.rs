//! One node's share of a job: its memory file, its board, and the ticket that admits a PE.

use crate::board::{Ending, Header, Seat};
use crate::mapping::Mapping;
use rustix::event::{EventfdFlags, eventfd};
use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::process::{Resource, getrlimit};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, io};

/// The most PEs that one node can hold.
pub const MAX_PES_PER_NODE: u32 = 4096;

/// Changes whenever a launcher and a library of different builds could misread each other.
const PROTOCOL: u32 = 2;

/// Where each kind of memory starts in the node's file. The file is sparse, so the gaps are free.
pub mod layout {
    use std::ops::Range;

    /// Each era's arena follows the last one's, and this many later the first is used again.
    pub const ARENAS: u32 = 64;
    const ARENA_BYTES: u64 = 8 << 30;
    const SEAT_PART: u64 = 512 << 20;
    pub(crate) const POSTED_CARDS: u64 = 16 << 20;
    /// One byte, which is set once some PE has a crash handler.
    pub(crate) const HANDLER: u64 = 24 << 20;
    pub(crate) const EXPLANATION: u64 = 32 << 20;
    pub(crate) const CLUSTER: u64 = 64 << 20;
    pub(crate) const CARDS: u64 = 384 << 20;
    pub(crate) const ARENA: u64 = 1 << 30;
    /// Each PE's global variables, one after another.
    pub const GLOBALS: u64 = 1 << 40;
    pub(crate) const NOTICES: u64 = 1 << 44;
    /// Each PE's request and journals.
    pub(crate) const SEATS: u64 = 1 << 45;
    /// The rings for a tool's records.
    pub(crate) const RECORDS: u64 = SEATS + (1 << 44);
    /// Each PE's symmetric heap, one after another.
    pub const HEAPS: u64 = 1 << 46;
    /// What the PEs and the writer of checkpoints tell each other. The heaps end here.
    pub(crate) const DESK: u64 = 1 << 47;
    pub(crate) const DIRECTORY: u64 = DESK + (1 << 20);
    pub(crate) const SHELVES: u64 = DESK + (2 << 20);
    pub(crate) const SHELVES_BYTES: u64 = 128 << 20;
    /// Three slots for the checkpoints of each PE of the job.
    pub(crate) const SLOTS: u64 = DESK + (1 << 30);
    pub(crate) const SLOT_BYTES: u64 = 1 << 40;
    pub const END: u64 = 1 << 62;

    /// The teams' mailboxes. The supervisor clears an era's arena before the era begins.
    pub fn arena(era: u32) -> Range<u64> {
        let start = ARENA + u64::from(era % ARENAS) * ARENA_BYTES;
        start..start + ARENA_BYTES
    }

    fn seat_part(seat: u32, part: u32) -> Range<u64> {
        let start = SEATS + u64::from(seat * 8 + part) * SEAT_PART;
        start..start + SEAT_PART
    }

    pub(crate) fn request(seat: u32) -> Range<u64> {
        seat_part(seat, 0)
    }

    /// Editions alternate between two places.
    pub(crate) fn journal(seat: u32, journal: u32, edition: u32) -> Range<u64> {
        seat_part(seat, 1 + 2 * journal + edition % 2)
    }
}

/// The memory and the board that the PEs of one node share. Nothing here has a name in a file
/// system, so it all vanishes with the last process that holds it.
#[derive(Debug)]
pub struct Node {
    memory: OwnedFd,
    bell: OwnedFd,
    mail: OwnedFd,
    summons: OwnedFd,
    board: Mapping,
    seats: usize,
}

impl Node {
    /// Creates the memory for a node whose seats hold these PEs, in ascending order. The
    /// descriptors close on exec.
    pub fn create(pes: &[u32]) -> io::Result<Self> {
        if pes.is_empty() || pes.len() > MAX_PES_PER_NODE as usize {
            let count = pes.len();
            let text = format!("a node holds 1 to {MAX_PES_PER_NODE} PEs, not {count}");
            return Err(io::Error::other(text));
        }
        if getrlimit(Resource::Fsize)
            .current
            .is_some_and(|limit| limit < layout::END)
        {
            return Err(io::Error::other(
                "the file size limit also applies to shared memory: lift it with `ulimit -f unlimited`",
            ));
        }
        let memory = memfd_create("farside", MemfdFlags::CLOEXEC)?;
        ftruncate(&memory, layout::END)?;
        let bell = eventfd(0, EventfdFlags::CLOEXEC)?;
        let mail = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let summons = eventfd(0, EventfdFlags::CLOEXEC)?;
        let node = Self::map([memory, bell, mail, summons], pes.len())?;
        node.header().protocol.store(PROTOCOL, Relaxed);
        node.header().seats.store(pes.len() as u32, Relaxed);
        for (seat, &pe) in node.seats().iter().zip(pes) {
            seat.pe.store(pe, Relaxed);
        }
        Ok(node)
    }

    /// Opens a node that another process created, from its [descriptors](Self::descriptors).
    pub fn open(descriptors: [OwnedFd; 4]) -> io::Result<Self> {
        let mut words = [0; 8];
        rustix::io::pread(&descriptors[0], &mut words, 0)?;
        let word = |at: usize| u32::from_ne_bytes(std::array::from_fn(|i| words[at + i]));
        if word(0) != PROTOCOL {
            return Err(io::Error::other(
                "the launcher and the program's library come from different versions of Farside",
            ));
        }
        Self::map(descriptors, word(4) as usize)
    }

    fn map([memory, bell, mail, summons]: [OwnedFd; 4], seats: usize) -> io::Result<Self> {
        let len = size_of::<Header>() + seats * size_of::<Seat>();
        let board = Mapping::shared(&memory, 0, len, 0)?;
        Ok(Self {
            memory,
            bell,
            mail,
            summons,
            board,
            seats,
        })
    }

    pub fn memory(&self) -> BorrowedFd<'_> {
        self.memory.as_fd()
    }

    /// Becomes readable when the job is ending, and stays so: poll it, but never read it.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    /// For the supervisor: readable when a PE has posted something. Reading it never blocks.
    pub fn mail(&self) -> BorrowedFd<'_> {
        self.mail.as_fd()
    }

    /// Becomes readable when the node's PEs have tagged messages to serve, and stays so.
    pub fn summons(&self) -> BorrowedFd<'_> {
        self.summons.as_fd()
    }

    pub fn summon(&self) {
        // An eventfd refuses a write only when its count is about to overflow.
        let _ = rustix::io::write(&self.summons, &1u64.to_ne_bytes());
    }

    /// Every descriptor that the node holds.
    pub fn descriptors(&self) -> [BorrowedFd<'_>; 4] {
        [self.memory(), self.bell(), self.mail(), self.summons()]
    }

    /// The addresses of the board.
    pub fn board(&self) -> std::ops::Range<usize> {
        self.board.range()
    }

    pub fn header(&self) -> &Header {
        // SAFETY: the mapping starts with a header, which is all atomics and valid for any bytes.
        unsafe { &*(self.board.start() as *const Header) }
    }

    pub fn seats(&self) -> &[Seat] {
        let first = (self.board.start() + size_of::<Header>()) as *const Seat;
        // SAFETY: `map` made room for this many seats, which are all atomics too.
        unsafe { std::slice::from_raw_parts(first, self.seats) }
    }

    /// Posts `ending` unless there is one already, and says whether it did. The others carry on
    /// until [`ring`](Self::ring), which leaves time to explain it.
    pub fn claim_ending(&self, ending: Ending) -> bool {
        self.header().post_ending(ending)
    }

    /// Tells the supervisor that the job is ending, and every PE to flush its files and exit.
    pub fn ring(&self) {
        // An eventfd refuses a write only when its count is about to overflow.
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }
}

/// What a supervisor tells a PE, in [a variable](crate::settings::TICKET). The descriptors are inherited, also
/// through wrappers such as a debugger or a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    /// The number of PEs in the whole job.
    pub pes: u32,
    /// This PE's index in [`Node::seats`].
    pub seat: u32,
    pub memory: RawFd,
    pub bell: RawFd,
    pub mail: RawFd,
    pub summons: RawFd,
    /// The reading end of a pipe that only the supervisor can write. A PE dies when it closes.
    pub lifeline: RawFd,
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            pes,
            seat,
            memory,
            bell,
            mail,
            summons,
            lifeline,
        } = self;
        write!(
            f,
            "{pes},{seat},{memory},{bell},{mail},{summons},{lifeline}"
        )
    }
}

impl Ticket {
    pub fn parse(text: &str) -> Option<Self> {
        let numbers: Option<Vec<u32>> = text.split(',').map(|n| n.parse().ok()).collect();
        let &[pes, seat, memory, bell, mail, summons, lifeline] = numbers?.as_slice() else {
            return None;
        };
        Some(Self {
            pes,
            seat,
            memory: memory.try_into().ok()?,
            bell: bell.try_into().ok()?,
            mail: mail.try_into().ok()?,
            summons: summons.try_into().ok()?,
            lifeline: lifeline.try_into().ok()?,
        })
    }

    /// Whether the descriptors are still the ones that the supervisor passed.
    pub fn is_intact(&self) -> bool {
        let status = |fd: RawFd| {
            // SAFETY: the descriptor is only asked about, and a closed one gives an error.
            rustix::fs::fstat(unsafe { BorrowedFd::borrow_raw(fd) })
        };
        status(self.memory).is_ok_and(|file| file.st_size as u64 == layout::END)
            && status(self.bell).is_ok()
            && status(self.mail).is_ok()
            && status(self.summons).is_ok()
            && status(self.lifeline).is_ok()
    }
}
