//! What a tool is told. The arguments are the program's, and have not been checked.

use crate::collective::{Reduction, Slices};
use crate::rma::{Completion, Elements, Signal, Strides};
use crate::team::Team;
use crate::watch::Watch;
use farside_proto::members::Members;
use farside_sys::word::Operation;

/// A `pe` is a number at launch.
#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    Put {
        dest: usize,
        source: *const u8,
        blocks: Blocks,
        signal: Option<Signal>,
        pe: u32,
        completion: Completion,
    },
    Get {
        dest: *mut u8,
        source: usize,
        blocks: Blocks,
        pe: u32,
        completion: Completion,
    },
    /// Gives the old value, if that is fetched at once.
    Atomic {
        operation: Operation,
        word: usize,
        width: usize,
        pe: u32,
        fetched: Fetched,
    },
    /// A wait for one variable, or a test, which gives 1 if it succeeds.
    Wait {
        variable: usize,
        width: usize,
        blocks: bool,
    },
    /// Gives what its quantifier describes.
    Watch {
        watch: &'a Watch,
        blocks: bool,
    },
    /// Of the call's context: towards these PEs, or all.
    Fence(Option<&'a [u32]>),
    Quiet(Option<&'a [u32]>),
    /// The end of a team, which completes the operations of its contexts.
    QuietEverything,
    /// If it does not block, it gives 1 when it takes the lock.
    Lock {
        lock: usize,
        blocks: bool,
    },
    Unlock {
        lock: usize,
    },
    Collective(Gathering<'a>, Collective<'a>),
    /// Starts a non-blocking collective, and gives its number among the team's.
    Start {
        gathering: Gathering<'a>,
        completes: bool,
    },
    /// Waits for the one with that number.
    Finish {
        gathering: Gathering<'a>,
        number: u64,
    },
    /// An active or tagged message, or without a `pe` a publication.
    Send {
        pe: Option<u32>,
        bytes: usize,
    },
    /// A call that takes such messages in. If it does not block, it gives 1 when it has.
    Receive {
        blocks: bool,
    },
}

/// `count` blocks, of which a contiguous transfer has one.
#[derive(Clone, Copy)]
pub(crate) struct Blocks {
    pub block: Elements,
    pub count: usize,
    pub strides: Strides,
}

impl Blocks {
    pub fn one(block: Elements) -> Self {
        let stride = block.count as isize;
        Self {
            block,
            count: 1,
            strides: Strides {
                dest: stride,
                source: stride,
            },
        }
    }
}

/// What becomes of a word's old value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fetched {
    Never,
    AtOnce,
    /// It is stored there by the next quiet.
    Later(*mut u8),
}

/// The PEs of a collective.
#[derive(Clone, Copy)]
pub(crate) struct Gathering<'a> {
    pub roll: &'a Members,
    /// It tells apart teams of the same PEs.
    pub channel: u64,
}

impl<'a> Gathering<'a> {
    pub fn of(team: &'a Team) -> Self {
        Self {
            roll: team.roll(),
            channel: team.plan.channel,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Collective<'a> {
    /// Any that completes the default context's operations, and waits for all.
    Barrier,
    /// Any that only waits for all.
    Sync,
    /// That of a checkpoint or of the end, which completes every context's operations.
    FullBarrier,
    /// A barrier that gives the block's address.
    Allocate {
        bytes: usize,
    },
    Reallocate {
        block: usize,
        bytes: usize,
    },
    Free {
        block: usize,
    },
    Broadcast {
        dest: usize,
        source: usize,
        elements: Elements,
        root: i32,
        to_root: bool,
    },
    /// Gives the bytes that `dest` has received.
    Collect {
        dest: usize,
        source: usize,
        elements: Elements,
    },
    Fcollect {
        dest: usize,
        source: usize,
        elements: Elements,
    },
    Alltoall {
        dest: usize,
        source: usize,
        strides: Strides,
        elements: Elements,
    },
    Alltoallv {
        dest: Slices<'a>,
        source: Slices<'a>,
        width: usize,
    },
    Reduce {
        dest: usize,
        source: usize,
        count: usize,
        how: &'a Reduction,
    },
}

impl<'a> Collective<'a> {
    pub fn on(self, team: &'a Team) -> Event<'a> {
        Event::Collective(Gathering::of(team), self)
    }
}
