//! What can go wrong.

use std::path::PathBuf;
use std::time::Duration;
use thiserror::Error;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The text names the cause, and the peer if there is one.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot load libfabric ({}), which jobs on several nodes need: {cause}", path.display())]
    Library { path: PathBuf, cause: String },
    #[error("libfabric has no usable provider{wanted}; it offers: {found}")]
    NoProvider { wanted: String, found: String },
    /// libfabric or the operating system refused something that concerns no one peer.
    #[error("{call} failed: {cause}")]
    System { call: &'static str, cause: String },
    /// A bad option or argument, or a call out of turn. Nothing was sent.
    #[error("{0}")]
    Invalid(String),
    /// Every later call that involves this PE fails in the same way.
    #[error("PE {pe} {cause}")]
    Peer { pe: usize, cause: Cause },
    /// The message stays queued.
    #[error("a message of {len} bytes does not fit in {room}")]
    TooLong { len: usize, room: usize },
    #[error("the wait was interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn system(call: &'static str, cause: impl ToString) -> Self {
        Self::System {
            call,
            cause: cause.to_string(),
        }
    }
}

/// What is wrong with a peer.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    #[error("cannot join this PE: {0}")]
    Incompatible(String),
    #[error("could not be reached for {0:.1?}")]
    Unreachable(Duration),
    #[error("has been silent for {0:.1?}")]
    Silent(Duration),
    #[error("lost a packet, as happens when a connection breaks")]
    LostPacket,
    #[error("lost its connection: {0}")]
    Connection(String),
    #[error("sent something invalid: {0}")]
    Protocol(String),
    /// See [`Network::abandon`](crate::Network::abandon).
    #[error("has been declared dead")]
    Abandoned,
}

/// A [`Wait`](crate::Wait) gave up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupted;

impl From<Interrupted> for Error {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}
