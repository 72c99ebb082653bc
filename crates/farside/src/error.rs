//! The errors that calls return.

use crate::boundary::Call;
use std::fmt;

/// The result of a call.
pub type Result<T> = std::result::Result<T, Error>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A PE crashed, and the call's results are unspecified.
    Crashed,
    /// An argument was wrong, or the call is not allowed now. Nothing was done.
    InvalidArgument,
    /// The symmetric heap can't hold the allocation. Every PE gets this error.
    OutOfMemory,
    /// Anything else, such as a failure to start or an error of the program's own.
    Other,
}

/// Why a call failed. It prints as a sentence that names the PE, the call and its source line.
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    call: Option<Call>,
    cause: Box<dyn std::error::Error + Send + Sync>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, call: Call, cause: String) -> Self {
        Self(Box::new(Details {
            kind,
            call: Some(call),
            cause: cause.into(),
        }))
    }

    /// Wraps an error or message of the program's own, to return it from a closure.
    pub fn other(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self(Box::new(Details {
            kind: ErrorKind::Other,
            call: None,
            cause: cause.into(),
        }))
    }

    /// The sentence without its PE and call.
    pub(crate) fn cause(&self) -> String {
        self.0.cause.to_string()
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether a crash interrupted the call.
    pub fn is_crash(&self) -> bool {
        self.kind() == ErrorKind::Crashed
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::other(cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(call) = self.0.call {
            if let Some(runtime) = farside_core::lifecycle::created() {
                write!(f, "PE {}: ", runtime.my_pe())?;
            }
            write!(f, "{call}: ")?;
        }
        write!(f, "{}", self.0.cause)
    }
}

/// The same sentence, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.source()
    }
}
