//! A fault, as the user is told of it.

use farside_proto::text::printable;
use serde::Serialize;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Race,
    UnfencedFlag,
    PendingSource,
    PendingDestination,
    MixedAtomics,
    Overrun,
    UseAfterFree,
    CollectiveMismatch,
    PsyncUninitialized,
    PsyncReused,
    UnlockNotHeld,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub message: String,
    /// The variable or allocation.
    pub object: String,
    /// What would put it right.
    pub missing: String,
    pub accesses: Vec<Party>,
}

/// A call, load or store that has a part in a fault.
#[derive(Clone, Debug, Serialize)]
pub struct Party {
    pub pe: u32,
    pub routine: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub action: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", printable(&self.message))?;
        for party in &self.accesses {
            write!(f, "  PE {}: {}", party.pe, party.routine)?;
            if let Some((file, line)) = party.file.as_ref().zip(party.line) {
                write!(f, " at {}:{line}", printable(file))?;
            }
            writeln!(f, " {}", printable(&party.action))?;
        }
        write!(f, "  missing: {}", self.missing)
    }
}
