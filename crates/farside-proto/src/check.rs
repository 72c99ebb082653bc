//! What a PE tells the race checker. Each PE's records form one stream, in the order of the events.

mod extent;

pub use extent::Extent;

use serde::{Deserialize, Serialize};

/// An address is one of these bases plus an offset, which means the same on every PE.
pub const HEAP: u64 = 0;
pub const GLOBALS: u64 = 1 << 62;
/// Plus an address in the PE's own process.
pub const PRIVATE: u64 = 1 << 63;

/// The context that barriers, allocations and locks complete.
pub const DEFAULT_CONTEXT: u64 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    /// From PE 0 only, before its [`Begin`](Self::Begin).
    Variable { start: u64, len: u64, name: String },
    /// Whether the program reports its loads and stores.
    Begin { is_instrumented: bool },
    /// It comes before the first step that names it.
    Site { number: u32, site: Site },
    Step {
        timeline: u32,
        site: u32,
        action: Action,
    },
    /// The PE tells no more, for this reason.
    Stop(String),
}

/// A routine, or `load` or `store`, and the program's line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub routine: String,
    pub line: Option<(String, u32)>,
}

/// A place in the order of the writes to, and looks at, one PE's memory. A write draws its ticket
/// before it starts and a look afterwards, so whatever a look has seen has a lower one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub pe: u32,
    pub number: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    Transfer(Transfer),
    /// The program's own loads or stores, in the memory of `pe`.
    Touch {
        pe: u32,
        extent: Extent,
        writes: bool,
    },
    /// A collective under way uses this buffer.
    Use {
        extent: Extent,
        writes: bool,
    },
    /// A wait or a test is about to read these variables.
    Watch {
        extent: Extent,
    },
    /// A wait, a test or an atomic has read these words. `awaits` if it only reads its own PE's.
    Look {
        ticket: Ticket,
        words: Vec<Extent>,
        awaits: bool,
    },
    /// Towards these PEs, or all.
    Fence {
        context: u64,
        pes: Option<Vec<u32>>,
    },
    /// Of this context, or all.
    Quiet {
        context: Option<u64>,
        pes: Option<Vec<u32>>,
    },
    /// The buffer of a non-blocking operation from that site differs from what the operation left.
    Changed {
        site: u32,
        extent: Extent,
    },
    /// Only what a PE's own threads share needs no ticket.
    Release(Gate, Option<Ticket>),
    Acquire(Gate, Option<Ticket>),
    Enter(Entry),
    /// Precedes the `Leave` of a broadcast, whose root may have written here on entering.
    Receive {
        meeting: u64,
        rank: u32,
        root: u32,
        extent: Extent,
    },
    Leave {
        meeting: u64,
        rank: u32,
        after: After,
    },
    Allocated {
        start: u64,
        len: u64,
    },
    Freed {
        start: u64,
    },
    /// The thread has ended.
    End,
}

impl Action {
    pub fn ticket(&self) -> Option<Ticket> {
        match *self {
            Self::Transfer(Transfer { ticket, .. })
            | Self::Release(_, ticket)
            | Self::Acquire(_, ticket) => ticket,
            Self::Look { ticket, .. } => Some(ticket),
            _ => None,
        }
    }
}

/// A put, a get or an atomic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    pub kind: TransferKind,
    pub context: u64,
    pub pe: u32,
    pub remote: Option<Extent>,
    /// The caller's buffer, unless nothing can conflict with it.
    pub local: Option<Extent>,
    /// The buffer is in use until the operation is complete.
    pub is_deferred: bool,
    pub signal: Option<u64>,
    pub ticket: Option<Ticket>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TransferKind {
    Put,
    Get,
    Atomic { writes: bool, fetches: bool },
}

/// Something through which one thread's past reaches another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Gate {
    Lock(u64),
    /// All active and tagged messages.
    Messages,
    /// A mutex or the like, by its address.
    Threads(u64),
}

/// The start of a collective.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// It names a sequence of collectives, which each member enters in the same order.
    pub meeting: u64,
    pub size: u32,
    pub rank: u32,
    pub terms: Terms,
    pub sync: Option<SyncArray>,
}

/// What the members of a collective must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub kind: CollectiveKind,
    pub bytes: Option<u64>,
    pub root: Option<i32>,
    pub block: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CollectiveKind {
    Barrier,
    Sync,
    FullBarrier,
    Allocate,
    Reallocate,
    Free,
    /// The routine's name says which, and of what type.
    Named,
}

/// The `pSync` of a collective over the PEs `first`, `first + stride` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SyncArray {
    pub address: u64,
    pub is_initialized: bool,
    pub first: u32,
    pub stride: u32,
}

/// The ranks `start..end`, which must have entered a collective before a member can leave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct After {
    pub start: u32,
    pub end: u32,
}
