//! What the PEs and the launcher say to each other about crashes and repairs.
//!
//! A job lives through eras, the first being 0. A repair ends one and begins the next:
//!
//! 1. Each survivor completes its traffic, and [arrives](Request::Arrive).
//! 2. When all have, the launcher says [`Quiesced`](Notice::Quiesced), and starts any replacements.
//! 3. Each PE closes its network endpoint, opens a new one, and is [ready](Request::Ready).
//! 4. When all are, the launcher [commits](Notice::Commit) the new era.
//!
//! A PE that dies before step 4 joins the same repair, and no step is repeated.

mod coordinator;

pub use coordinator::{Action, Coordinator, Defeat, Event, Leaving, Replacement};
pub use coordinator::{LOST_STATUS, MAX_DEATHS};
use serde::{Deserialize, Serialize};

/// What becomes of the dead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Repair {
    Shrink,
    Blank,
    Replace,
    /// Replace them, ahead of a rollback.
    Resume,
    /// Nothing: the survivors are finalizing. This ends at step 2, and does not wait for PEs that
    /// have finalized already.
    Finalize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Death {
    /// The number at launch, which no repair changes.
    pub pe: u32,
    /// As a shell gives it: 128 plus the signal, or the exit status. A lost node's PEs get 137.
    pub status: u8,
}

/// The allocator's records. A crash can leave the PEs' records apart, and the most advanced win.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HeapRecords {
    pub operations: u64,
    pub encoded: Vec<u8>,
}

/// From a PE. `era` is the one that is to begin.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Request {
    Arrive {
        era: u32,
        repair: Repair,
        heap: HeapRecords,
    },
    /// A replacement's first word. The card is empty in a job of one node.
    Ready { era: u32, card: Vec<u8> },
}

/// To every PE, and in the same order.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Notice {
    /// These can write no more, or are on a node that must be fenced.
    Died(Vec<Death>),
    Quiesced {
        era: u32,
    },
    /// It accounts for every death before it.
    Commit(Era),
}

/// A PE's place in an era.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Standing {
    Member,
    /// Dead, and keeps its number.
    Blank,
    /// Dead, and has no number.
    Removed,
}

/// All that a PE must know of an era, even one that has seen no other. Lists go by PE.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Era {
    pub number: u32,
    /// With no survivor to ask for one, this is `Resume`.
    pub repair: Repair,
    pub standings: Vec<Standing>,
    /// 1 plus the PE's deaths.
    pub incarnations: Vec<u32>,
    /// Empty for the dead.
    pub cards: Vec<Vec<u8>>,
    /// `None` if no survivor arrived.
    pub heap: Option<HeapRecords>,
    /// By node: the name of its host, which changes when the node is lost and restarted. A node
    /// keeps its PEs wherever it runs. Empty in a job of one node.
    pub hosts: Vec<String>,
}
