//! Everything that can go wrong, in the words that the user reads.

use crate::mailbox::Mismatch;
use crate::wait::Blocker;
use farside_sys::address::Owner;
use std::io;

/// The error is boxed to keep the successful path in registers.
pub type Result<T> = std::result::Result<T, Box<Error>>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("called before shmem_init")]
    NotInitialized,
    #[error("called after shmem_finalize")]
    Finalized,
    #[error("called in a child of fork, which is not a PE")]
    Forked,
    #[error("{name}={value:?} is not valid: {cause}")]
    Setting {
        name: String,
        value: String,
        cause: String,
    },
    /// The process can't become a PE.
    #[error("{0}")]
    Start(String),
    #[error("could not {action}: {cause}")]
    System {
        action: &'static str,
        cause: io::Error,
    },

    #[error("{argument} is {pe}, which is out of range: the {scope} has PEs 0 to {}", size - 1)]
    NoSuchPe {
        argument: &'static str,
        pe: i32,
        scope: &'static str,
        size: u32,
    },
    #[error(
        "{argument} ({address:#x}) is not symmetric: it is {owner}; \
         use a global or static variable, or memory from shmem_malloc"
    )]
    NotSymmetric {
        argument: &'static str,
        address: usize,
        owner: Owner,
    },
    #[error(
        "{argument} ({address:#x}) is in a part of the symmetric heap that is not allocated; was it freed?"
    )]
    Unallocated {
        argument: &'static str,
        address: usize,
    },
    #[error(
        "the range at {argument} ({address:#x}) leaves symmetric memory: \
         it is {bytes} bytes long, and only {room} remain in {region}"
    )]
    Overrun {
        argument: &'static str,
        address: usize,
        bytes: usize,
        room: usize,
        region: &'static str,
    },
    #[error("{argument} ({address:#x}) is a read-only constant")]
    ReadOnly {
        argument: &'static str,
        address: usize,
    },
    #[error("{argument} ({address:#x}) is not aligned to its size of {width} bytes")]
    Misaligned {
        argument: &'static str,
        address: usize,
        width: usize,
    },
    #[error(
        "{count} elements of {width} bytes are more than any memory holds; is the count negative?"
    )]
    Overflow { count: usize, width: usize },
    /// Any other argument that the standard forbids.
    #[error("{0}")]
    Argument(String),

    #[error("{0}")]
    Network(String),
    #[error(transparent)]
    Mismatch(Mismatch),
    #[error(
        "waits for PE {pe}, which has exited with status {status} without calling shmem_finalize"
    )]
    PeerExited { pe: u32, status: u8 },
    /// No PE can ever move again. One of them, the reporter, prints what all have to say.
    #[error("waits for {blocker}")]
    Deadlock { blocker: Blocker, reporter: bool },
    /// The call's results are undefined. This is no mistake, and the program goes on.
    #[error("was interrupted by a crash")]
    Crashed,
    #[error(
        "waits for PE {0}, which has crashed, and the crash handler has not broken the waits; \
         end it with shmemx_crash_handler_break, or repair the job first"
    )]
    PeerCrashed(u32),
    #[error("the job is ending")]
    Ending,
}

impl Error {
    /// For `map_err`, with `action` completing "could not".
    pub(crate) fn system(action: &'static str) -> impl FnOnce(io::Error) -> Box<Self> {
        move |cause| Box::new(Self::System { action, cause })
    }

    /// For `map_err` on the library's own records.
    pub(crate) fn damaged(cause: postcard::Error) -> Box<Self> {
        Self::system("use the records kept for recovery")(io::Error::other(cause))
    }

    /// Whether this only says that another PE is dead.
    pub(crate) fn is_death(&self) -> bool {
        matches!(self, Self::Crashed | Self::PeerCrashed(_))
    }

    #[cold]
    pub fn argument<T>(cause: impl Into<String>) -> Result<T> {
        Err(Box::new(Self::Argument(cause.into())))
    }
}
