//! What a wait is for, and how messages name it.

use super::Bed;
use super::pace::SUSPICIOUS;
use std::fmt;
use std::time::Duration;

/// Something to wait for.
pub(crate) trait Condition {
    /// Once this has returned true, it is not asked again.
    fn is_met(&mut self) -> bool;

    /// What stood in the way at the last look.
    fn blocker(&self) -> Blocker;

    /// The PE whose exit would leave the condition unmet for good.
    fn awaited(&self) -> Option<u32> {
        match self.blocker() {
            Blocker::Member(pe) | Blocker::Receiver(pe) | Blocker::Lock { holder: Some(pe) } => {
                Some(pe)
            }
            _ => None,
        }
    }

    /// Where to sleep, if whoever meets the condition wakes that bed.
    fn bed(&self) -> Option<&'static Bed> {
        None
    }

    /// Whether it is in memory that a repair has left behind, where nobody will meet it.
    fn is_deserted(&self) -> bool {
        false
    }

    /// Whether only news from the network can meet the condition.
    fn comes_by_network(&self) -> bool {
        false
    }
}

#[derive(Debug)]
pub enum Blocker {
    /// A PE that has not joined a collective.
    Member(u32),
    Lock {
        holder: Option<u32>,
    },
    /// A comparison that another PE is expected to make true.
    Variable(String),
    /// A PE on another node, to answer or to make room.
    Network(u32),
    /// A PE, to handle this one's active messages.
    Receiver(u32),
    /// What only a handler of this PE can bring about.
    Messages(&'static str),
    /// A PE, to send a message with this tag.
    Sender(u32, String),
    /// Something else about tags, in words.
    Tag(String),
    /// The other survivors, to reach a fault-tolerant barrier or a repair.
    Survivors,
    /// A thread of this PE that runs a non-blocking collective, and that a crash interrupts itself.
    Collective,
    /// The launcher, which is sure to answer or to end the job.
    Launcher,
}

impl Blocker {
    /// After how long a wait takes part in the search for deadlocks.
    pub(super) fn suspicious_after(&self) -> Duration {
        match self {
            // What the launcher or an agreement has under way is in no count of traffic.
            Self::Survivors => Duration::from_secs(15),
            Self::Launcher => Duration::MAX,
            _ => SUSPICIOUS,
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Member(pe) => write!(f, "PE {pe} to call the same collective"),
            Self::Lock { holder: Some(pe) } => write!(f, "a lock that PE {pe} holds"),
            Self::Lock { holder: None } => {
                write!(
                    f,
                    "a lock that another PE holds, or that did not start as zero"
                )
            }
            Self::Network(pe) => write!(f, "the network to reach PE {pe}"),
            Self::Survivors => write!(f, "every living PE to make the same recovery call"),
            Self::Collective => write!(f, "a non-blocking collective to end"),
            Self::Launcher => write!(f, "the launcher"),
            Self::Sender(pe, tag) => write!(f, "PE {pe} to send the tag {tag}"),
            Self::Tag(what) => write!(f, "{what}"),
            Self::Receiver(pe) => write!(f, "PE {pe} to handle its active messages"),
            Self::Messages(what) => write!(f, "{what}"),
            Self::Variable(comparison) => write!(f, "any PE to make {comparison}"),
        }
    }
}
