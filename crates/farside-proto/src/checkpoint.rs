//! The logic of checkpoints: their format, where their copies go, and which one stands after a crash.

pub mod copies;
pub mod format;
pub mod survey;

use serde::{Deserialize, Serialize};

/// Names one attempt at a checkpoint within a run. Later attempts are greater, and zero is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id(pub u64);

impl Id {
    pub const NONE: Self = Self(0);
    /// The highest number that a checkpoint can have.
    pub const MAX_NUMBER: u64 = (1 << 40) - 1;

    /// A crash may make two attempts share a number, but a new era then lies between them.
    pub fn new(era: u32, number: u64) -> Self {
        Self(u64::from(era) << 40 | number)
    }

    /// What users call the checkpoint. Numbers go on from those of earlier runs on disk.
    pub fn number(self) -> u64 {
        self.0 & Self::MAX_NUMBER
    }
}
