//! Failures of the launcher itself.

use std::io;

/// Why a job could not be run.
#[derive(Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{message}")]
pub struct Error {
    message: String,
    status: u8,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::with_status(1, message)
    }

    pub(crate) fn with_status(status: u8, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { message, status }
    }

    pub(crate) fn on_node(self, name: &str) -> Self {
        Self::with_status(self.status, format!("node {name}: {self}"))
    }

    pub(crate) fn line(&self) -> String {
        crate::report::line(self)
    }

    pub(crate) fn status(&self) -> u8 {
        self.status
    }

    /// Prints the error, and gives the exit status that goes with it.
    pub(crate) fn report(&self) -> u8 {
        crate::report::print(self);
        self.status
    }
}

pub(crate) trait Context<T> {
    /// Names the step that failed, as in "cannot `step`".
    fn cannot(self, step: &str) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn cannot(self, step: &str) -> Result<T, Error> {
        self.map_err(|error| Error::new(format!("cannot {step}: {}", error.into())))
    }
}
