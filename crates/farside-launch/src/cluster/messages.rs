//! What the head and the agents say to each other.

use crate::checkpoints::Directory;
use crate::error::Error;
use crate::options::BindTo;
use crate::output::Shape;
use crate::placement::Binding;
use crate::policy::Exit;
use crate::program::Variables;
use crate::recovery::{Inheritance, News, Order};
use crate::report::Report;
use farside_sys::board::{Cause, Ending};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::ffi::OsString;
use std::ops::Range;
use std::time::Duration;

/// From the head to an agent.
#[derive(Serialize, Deserialize)]
pub enum Down {
    /// The first message.
    Describe(Box<Job>),
    /// The second. The agent answers [`Up::Ready`] or [`Up::Failed`].
    Prepare(Share),
    /// Every node is ready, or this one is being restarted.
    Start,
    /// For the supervisor.
    Order(Order),
    /// For `--kill`: the node is to lose everything at once.
    Perish,
    Signal(i32),
    /// The address card of every PE in the job.
    Cards(Vec<Vec<u8>>),
    End(#[serde(with = "EndingFields")] Ending),
}

/// From an agent, or its supervisor, to the head.
#[derive(Debug, Serialize, Deserialize)]
pub enum Up {
    Ready(Vec<Binding>),
    /// The node can't do its part.
    Failed(Error),
    /// The node has lost its supervisor, and with it its PEs and its memory.
    Lost(Error),
    Steward(News),
    /// One of the node's PEs has posted its card for this round.
    Joined(u64),
    /// All of them have.
    Cards(Vec<Vec<u8>>),
    Exited(Departure),
    /// The node's bell has rung.
    Ended(Outcome),
    /// No process of the job is left on the node. Its output may still be under way.
    Over,
}

/// What all nodes have in common.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub secret: [u8; 16],
    /// The name and the PEs of every node.
    pub nodes: Vec<(String, Range<u32>)>,
    pub command: Vec<OsString>,
    /// The executable itself, if it has no name that other nodes know.
    pub executable: Option<ByteBuf>,
    pub variables: Variables,
    pub folder: OsString,
    pub umask: u32,
    /// As under `nohup`.
    pub ignored_signals: Vec<i32>,
    pub output: Shape,
    pub tag_output: bool,
    pub silence_limit: Duration,
    pub checkpoint_dir: Option<Directory>,
}

/// What concerns one node.
#[derive(Serialize, Deserialize)]
pub struct Share {
    pub this_node: u32,
    pub placement: Placement,
    /// The node is the head's machine, where a link can't fail without closing.
    pub is_local: bool,
    /// For a restarted node: what is known of the lost one, and the rounds of cards so far.
    pub inheritance: Option<(Inheritance, u64)>,
    /// The PEs of other nodes that are on its host already.
    pub residents: u32,
    /// The head wants the records of a tool.
    pub ships_records: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Placement {
    /// The node binds its PEs to its own CPUs.
    Own {
        cpus_per_pe: Option<u32>,
        bind_to: Option<BindTo>,
    },
    /// The node is virtual, and the whole job shares so many CPUs.
    Shared { bindings: Vec<Binding>, cpus: u32 },
}

/// The end of a PE's process.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Departure {
    pub pe: u32,
    pub exit: Exit,
    /// It does not follow from the job's ending.
    pub is_unprompted: bool,
    pub cards_posted: u64,
    pub has_finalized: bool,
}

/// An ending, and what to tell the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    #[serde(with = "EndingFields")]
    pub ending: Ending,
    pub reason: Option<Reason>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    /// Whole lines, ready to print.
    Explanation(String),
    Report(Report),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Ending")]
struct EndingFields {
    #[serde(with = "CauseVariants")]
    cause: Cause,
    pe: u32,
    status: u8,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Cause")]
enum CauseVariants {
    GlobalExit,
    Mistake,
    Crash,
    Supervisor,
    Network,
}
