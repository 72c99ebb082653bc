//! Why a process can't join its launcher's job, in the words that the user reads.

use std::io;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the launcher that started this process ({variable}={value}) offers neither PMIx nor \
         PMI_FD, so its processes can't form a job: {advice}. \
         For independent jobs of one PE, put `oshrun -n 1` before the program"
    )]
    NoProtocol {
        variable: &'static str,
        value: String,
        advice: &'static str,
    },
    #[error(
        "the launcher's connection (PMI_FD={0}) is closed: a wrapper must leave inherited \
         descriptors open, and the first shmem_init must come before MPI_Finalize"
    )]
    ConnectionGone(String),
    #[error(
        "the launcher speaks PMIx, but its library can't be loaded: {0}. Install it (libpmix2 on \
         Debian), or add the folder of the launcher's own libpmix.so.2 to LD_LIBRARY_PATH"
    )]
    NoLibrary(String),
    #[error("the launcher's {call} failed: {cause}")]
    Refused { call: &'static str, cause: String },
    #[error("the job has {0} PEs, and the limit is {max}", max = farside_sys::roster::MAX_PES)]
    TooLarge(u32),
    #[error("PE {0} uses a different version of Farside")]
    Version(u32),
    #[error("PEs 0 and {0} run different executables, so their global variables are not symmetric")]
    Executable(u32),
    #[error("PE {0} ended while the job was starting")]
    Left(u32),
    /// The caller no longer wanted to wait.
    #[error("the other PEs did not arrive")]
    Abandoned,
    #[error("could not {action}: {cause}")]
    System {
        action: &'static str,
        cause: io::Error,
    },
}

impl Error {
    /// For `map_err`, with `action` completing "could not".
    pub(crate) fn system<E: Into<io::Error>>(action: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::System {
            action,
            cause: cause.into(),
        }
    }
}
