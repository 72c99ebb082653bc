//! What the stewards and the director say to each other.

use super::journals::{Copies, Delta};
use crate::policy::Exit;
use farside_proto::repair::{Leaving, Notice, Replacement, Request};
use serde::{Deserialize, Serialize};

/// From a steward.
#[derive(Debug, Serialize, Deserialize)]
pub enum News {
    /// All the node's PEs have finished `shmem_init`.
    Started {
        heap_span: u64,
    },
    /// Whether any of them listens for crashes.
    Listening(bool),
    /// One of them has a crash handler.
    Handler,
    /// The most checkpoints that one of them has counted.
    Checkpoints(u64),
    Journal(Delta),
    Request {
        pe: u32,
        incarnation: u32,
        request: Request,
    },
    Left {
        pe: u32,
        how: Leaving,
    },
    Returned {
        pe: u32,
    },
    Crashed(Crash),
    /// A survivor has been told of the deaths that start with this PE's.
    Heard {
        pe: u32,
    },
    /// This survivor does not listen, so the node has kept the deaths from its PEs.
    Deaf {
        pe: u32,
    },
    /// Likewise, but the death was on the node, which is already ending the job over it.
    DeafNeighbour {
        pe: u32,
    },
}

/// A death that the job may survive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crash {
    pub pe: u32,
    pub exit: Exit,
    pub listened: bool,
    /// What to tell the user, if more is known than the exit.
    pub sentence: Option<String>,
}

/// To a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    Post(Notice),
    Replace {
        era: u32,
        replacements: Vec<Replacement>,
    },
    /// For `--kill`.
    Kill {
        pe: u32,
    },
    /// No PE is left anywhere, and none will be started.
    Dismiss,
}

/// What a restarted node gets from the lost one.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inheritance {
    pub heap_span: u64,
    pub checkpoints: u64,
    /// By seat.
    pub journals: Vec<Copies>,
}
