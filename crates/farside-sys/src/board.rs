//! The board: the shared page where a node's PEs and their supervisor say how they are doing.
//!
//! Every field is an atomic whose zero is the initial state, so a fresh memory file is a valid
//! board and a process that dies half way through a write harms nobody.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

/// Why a job is ending. The first to be posted stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ending {
    pub cause: Cause,
    /// The PE that ended the job.
    pub pe: u32,
    /// The exit status that the ending asks for.
    pub status: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A PE called `shmem_global_exit`.
    GlobalExit = 1,
    /// A PE found a mistake in the program. It prints the message.
    Mistake,
    /// A PE got a fatal signal, and the status is 128 plus its number. The PE prints the message
    /// if it can, and then marks the board [explained](Header::explained).
    Crash,
    /// The supervisor ended the job, and prints the reason.
    Supervisor,
    /// A PE can't reach another. The launcher prefers any death or lost node that explains it.
    Network,
}

impl Ending {
    fn encode(self) -> u64 {
        u64::from(self.pe) << 16 | u64::from(self.status) << 8 | self.cause as u64
    }

    fn decode(word: u64) -> Option<Self> {
        let cause = match word as u8 {
            0 => return None,
            1 => Cause::GlobalExit,
            2 => Cause::Mistake,
            3 => Cause::Crash,
            5 => Cause::Network,
            _ => Cause::Supervisor,
        };
        Some(Self {
            cause,
            pe: (word >> 16) as u32,
            status: (word >> 8) as u8,
        })
    }
}

/// What concerns the whole node.
#[repr(C, align(128))]
pub struct Header {
    pub(crate) protocol: AtomicU32,
    pub(crate) seats: AtomicU32,
    ending: AtomicU64,
    pub(crate) cluster_len: AtomicU32,
    pub(crate) cards_len: AtomicU32,
    pub(crate) explanation_len: AtomicU32,
    /// Set once the message for the ending has been printed, or left for the launcher.
    pub explained: AtomicBool,
    /// Set once some PE has said why an allocation failed.
    pub allocation_reported: AtomicBool,
    /// Set once some PE has warned of a stall.
    pub stall_reported: AtomicBool,
    /// The deadlock detector's current question, which every waiting PE answers on its seat.
    pub probe: AtomicU64,
    /// A digest of the executable's layout, which the node's PEs must share.
    pub image: AtomicU64,
    /// The CPUs that the node's PEs have between them, as a bit mask.
    pub cpus: [AtomicU64; 16],
    /// The era that is beginning, which the supervisor sets before it starts a replacement.
    pub era: AtomicU32,
    pub(crate) rousings: AtomicU32,
    pub(crate) notices_end: AtomicU64,
    /// Set by a PE that has written to a journal, in a job of several nodes.
    pub journals_changed: AtomicBool,
    /// The room that each seat has for its heap in the node's file. The first PEs set it, and a
    /// restarted node's supervisor carries it over.
    pub heap_span: AtomicU64,
    /// Likewise for the global variables, or 0 if they are not in the file.
    pub globals_span: AtomicU64,
}

impl Header {
    pub fn ending(&self) -> Option<Ending> {
        Ending::decode(self.ending.load(Acquire))
    }

    pub(crate) fn post_ending(&self, ending: Ending) -> bool {
        self.ending
            .compare_exchange(0, ending.encode(), AcqRel, Acquire)
            .is_ok()
    }
}

/// Where a PE is in the library's life cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It has not called `shmem_init`, and may not be an OpenSHMEM program at all.
    Outside,
    /// It is between `shmem_init` and the last `shmem_finalize`.
    Running,
    /// It has finalized, so nobody depends on it.
    Finalized,
}

const EXITED: u32 = 1 << 8;
const TESTIMONY_BYTES: usize = 880;

/// What concerns one PE.
#[repr(C, align(128))]
pub struct Seat {
    phase: AtomicU32,
    exit: AtomicU32,
    leaving: AtomicU32,
    /// The PE's number in the job.
    pub pe: AtomicU32,
    /// The process that has taken the seat, which may be below a wrapper.
    pub process: AtomicU32,
    /// 1 plus the NUMA domain to which the PE is confined, or 0.
    pub numa_domain: AtomicU32,
    /// The locks that the PE holds or queues for, as far as they fit. They outlast its death until
    /// the repair, like `unlisted_locks`.
    pub locks: [AtomicU64; 64],
    pub unlisted_locks: AtomicU32,
    /// Set once the PE listens for crashes, and so decides for itself whether one ends the job.
    pub listens: AtomicBool,
    /// Set once the PE has finished `shmem_init`. An earlier death of a first incarnation is final.
    pub has_started: AtomicBool,
    /// Set by the supervisor: how often this PE has died.
    pub deaths: AtomicU32,
    /// The position of the next notice to read. The supervisor sets it for a new incarnation.
    pub next_notice: AtomicU64,
    /// Set by the supervisor, in place of an exit status: the PE is dead, and the job goes on.
    pub crashed: AtomicBool,
    /// The fatal signal of which the PE is dying, if it has left the ending to the supervisor. Its
    /// testimony then says where it was.
    pub fatal_signal: AtomicU8,
    /// Grows with each checkpoint that the PE knows to be committed.
    pub checkpoints: AtomicU64,
    /// The race checker's next ticket for this PE's memory.
    pub tickets: AtomicU64,
    pub(crate) request: AtomicU32,
    pub(crate) journals: [AtomicU64; 2],
    /// Odd while the PE has been waiting for long, and changed whenever such a wait ends.
    pub stall: AtomicU64,
    /// The PE's answer to the latest probe that found all its waits unsatisfied.
    pub answered: AtomicU64,
    /// Its network's counts of operations sent, handled and pending, at its last look while stalled.
    pub traffic: [AtomicU64; 3],
    /// How many address cards the PE has posted, above the last one's length in the low 16 bits.
    pub(crate) card: AtomicU64,
    testimony_len: AtomicU32,
    testimony: [AtomicU8; TESTIMONY_BYTES],
}

impl Seat {
    pub fn phase(&self) -> Phase {
        match self.phase.load(Acquire) {
            0 => Phase::Outside,
            1 => Phase::Running,
            _ => Phase::Finalized,
        }
    }

    pub fn set_phase(&self, phase: Phase) {
        self.phase.store(phase as u32, Release);
    }

    /// The status with which the PE's process exited, once the supervisor has seen it do so.
    pub fn exit_status(&self) -> Option<u8> {
        let exit = self.exit.load(Acquire);
        (exit & EXITED != 0).then_some(exit as u8)
    }

    /// For the supervisor: tells those who wait for this PE that it is gone.
    pub fn set_exited(&self, status: u8) {
        self.exit.store(EXITED | u32::from(status), Release);
    }

    /// The status with which the PE has said that it is about to exit.
    pub fn leaving_status(&self) -> Option<u8> {
        let leaving = self.leaving.load(Acquire);
        (leaving & EXITED != 0).then_some(leaving as u8)
    }

    /// For a PE with no supervisor, whose neighbours have no other way to learn its status.
    pub fn set_leaving(&self, status: u8) {
        self.leaving.store(EXITED | u32::from(status), Release);
    }

    /// For the supervisor: forgets the dead process, but not what its replacement inherits.
    pub(crate) fn vacate(&self) {
        for word in [&self.phase, &self.exit, &self.leaving, &self.process] {
            word.store(0, Relaxed);
        }
        for word in self.traffic.iter().chain([&self.stall, &self.answered]) {
            word.store(0, Relaxed);
        }
        self.request.store(0, Relaxed);
        self.testimony_len.store(0, Relaxed);
        self.fatal_signal.store(0, Relaxed);
        self.listens.store(false, Relaxed);
        self.has_started.store(false, Relaxed);
        self.crashed.store(false, Release);
    }

    /// Leaves this PE's side of a story for the PE that prints it. A long text is cut.
    pub fn testify(&self, text: &str) {
        for (slot, byte) in self.testimony.iter().zip(text.bytes()) {
            slot.store(byte, Relaxed);
        }
        self.testimony_len
            .store(text.len().min(TESTIMONY_BYTES) as u32, Release);
    }

    pub fn testimony(&self) -> Option<String> {
        let len = self.testimony_len.load(Acquire) as usize;
        let bytes: Vec<u8> = self
            .testimony
            .iter()
            .take(len)
            .map(|b| b.load(Relaxed))
            .collect();
        (len > 0).then(|| String::from_utf8_lossy(&bytes).into_owned())
    }
}
