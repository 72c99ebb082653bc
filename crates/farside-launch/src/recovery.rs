//! Keeping a job alive when its PEs or nodes die.
//!
//! Each supervisor has a [`Steward`], which reads and writes its node's board. The job has one
//! [`Director`], which decides: in the supervisor on one machine, and otherwise in the head.

mod director;
mod journals;
mod kills;
mod messages;
mod steward;

pub use director::{Casualty, Director, Step};
pub use kills::Kill;
pub use messages::{Crash, Inheritance, News, Order};
pub use steward::Steward;
