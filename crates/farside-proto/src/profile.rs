//! What a PE tells the profiler. Times are in nanoseconds, and instants count from the Unix epoch.

use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    /// The first record of a process. It numbers its sites and teams afresh, and is being profiled.
    Born {
        at: u64,
    },
    /// From now on it is being profiled, or it is not.
    Switched {
        at: u64,
        is_on: bool,
    },
    /// It comes before the first use of its number.
    Site {
        number: u32,
        routine: String,
        line: Option<String>,
    },
    /// Likewise. The PEs are in ascending runs.
    Team {
        number: u32,
        pes: Vec<Range<u32>>,
    },
    Call(Call),
    /// A call that has been waiting for long. The thread's next record takes its place.
    Underway {
        call: Call,
        awaited: Option<u32>,
    },
    /// Short calls that came too fast to be told one by one.
    Merged(Work),
}

/// What a call is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Put,
    Get,
    Atomic,
    /// An active or tagged message.
    Send,
    /// A fence or a quiet.
    Completion,
    /// A wait or a test, for a variable or a message.
    Wait,
    Lock,
    Collective,
}

/// Which way the data goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Route {
    Nowhere,
    To(u32),
    From(u32),
    /// To every other PE of the team with this number.
    Team(u32),
}

/// Calls from one site, whose messages have one route and one [`size_class`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub site: u32,
    pub kind: Kind,
    /// None, if this is more traffic of a call that has been counted.
    pub calls: u32,
    pub start: u64,
    /// From the start of the first call to the end of the last.
    pub span: u64,
    /// How much of that was in the calls.
    pub busy: u64,
    pub route: Route,
    pub messages: u32,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    pub thread: u32,
    pub work: Work,
    pub awaits: Option<Cue>,
    /// A put with a signal gives two.
    pub gives: [Option<Cue>; 2],
}

/// Something that one call waits for and another gives. They meet if their spans overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cue {
    pub topic: Topic,
    pub first: u64,
    pub len: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Topic {
    /// A write to this PE's symmetric memory.
    Memory(u32),
    /// A message to this PE.
    Message(u32),
    /// The release of the lock at this place.
    Lock(u64),
    /// An arrival at the collective that has this digest on all its members.
    Meeting(u64),
}

impl Cue {
    pub fn whole(topic: Topic) -> Self {
        let (first, len) = (0, 1);
        Self { topic, first, len }
    }

    pub fn meets(&self, other: &Self) -> bool {
        let starts_within = |a: &Self, b: &Self| a.first.wrapping_sub(b.first) < b.len;
        self.topic == other.topic && (starts_within(self, other) || starts_within(other, self))
    }
}

/// The number of bits in a size: 0 for 0, 1 for 1, 2 for 2 and 3, and so on.
pub fn size_class(bytes: u64) -> usize {
    (u64::BITS - bytes.leading_zeros()) as usize
}
