//! What PEs say to each other, and the faults that it can reveal.

use super::Tag;
use serde::{Deserialize, Serialize};
use std::fmt;

/// `Message`, `Value`, `Keep`, `Recalled` and `Layer` have a payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Packet {
    Message(Tag),
    /// The first word between two PEs after either has restarted. `digest` is of the tags received,
    /// and `witnessed` is the latest of the other's publications that has been fetched.
    Resume {
        received: u64,
        digest: u64,
        witnessed: u64,
        saved: u64,
    },
    /// A checkpoint holds so many messages, and the values of so many subscriptions. Unless the PE
    /// was still repeating itself, it gives its epoch then.
    Saved {
        received: u64,
        subscribed: u64,
        epoch: Option<u64>,
    },
    // From a publisher to the tag's home, and back.
    Announce(Tag, Fingerprint),
    Withdraw(Tag),
    Listed(Tag),
    // From a subscriber to the home, and back.
    Find(Tag),
    Found(Tag, u32),
    // From a subscriber, with the subscription's number, to a publisher, and back.
    Fetch(Tag, u64),
    Value {
        tag: Tag,
        subscription: u64,
        publication: u64,
    },
    Missing(Tag),
    // About the copy of a checkpoint on another node. These are for the caller to handle.
    Keep(u64),
    Kept(u64),
    Recall,
    Recalled,
    /// A word of the [message layer](crate::messages), which is the caller's too.
    Layer,
}

/// A value's length and checksum.
pub type Fingerprint = (u64, u32);

/// Why the job can't go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    SentTwice(Tag, u32),
    TwoValues(Tag, [u32; 2]),
    /// The PE has restarted from before a checkpoint that it had reported.
    CheckpointLost(u32),
    /// This replacement has sent the PE other messages than its predecessor did.
    Diverged(u32),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SentTwice(tag, pe) => write!(f, "PE {pe} has sent the tag {tag} twice"),
            Self::TwoValues(tag, [first, second]) => write!(
                f,
                "the tag {tag} is published with two different values, by PE {first} and by PE {second}"
            ),
            Self::CheckpointLost(pe) => write!(
                f,
                "the last checkpoint of PE {pe} is lost, with both nodes that held it"
            ),
            Self::Diverged(pe) => write!(
                f,
                "this replacement has not sent PE {pe} the same tags, in the same order, as the \
                 process that crashed; is some state not protected?"
            ),
        }
    }
}
