//! The runtime of one PE: start-up, memory, transfers, atomics, teams and collectives.
//!
//! Operations return statuses. A language surface decides what a failure means, and normally
//! hands it to [`ending::fail`]. A symmetric address is a `usize`, since it is checked and never
//! dereferenced as given; a local buffer is a raw pointer, for which the caller vouches.

pub mod active;
mod active_set;
mod arena;
pub mod aside;
mod chaos;
mod check;
mod checkpoint;
mod collective;
pub mod ending;
mod error;
mod fast_path;
mod fork;
pub mod gasnet;
mod grid;
mod group;
mod handles;
mod heap;
pub mod lifecycle;
mod link;
mod locality;
mod lock;
mod lockfree;
mod mailbox;
mod objects;
pub mod observe;
mod process;
pub mod profile;
pub mod recovery;
pub mod remains;
mod request;
mod rma;
mod runtime;
mod settings;
mod space;
mod split;
mod stall;
pub mod tags;
mod team;
#[expect(clippy::disallowed_methods, reason = "this is the wait loop")]
mod wait;
mod watch;

#[doc(hidden)]
pub use check::threads::{ListStandIns, offer_stand_ins};
pub use collective::{Combine, Fold, Number, Operator, Reduction, Slices};
pub use error::{Error, Result};
pub use farside_sys::word::Operation;
pub use fast_path::{FastPath, Heaps};
pub use handles::{Handle, Table};
pub use heap::Usage;
pub use objects::{DEFAULT_CONTEXT, INVALID, TEAM_NUMA, TEAM_SHARED, TEAM_WORLD};
pub use request::Request;
pub use rma::{Completion, Elements, Signal, Strides};
pub use runtime::Runtime;
pub use team::Team;
pub use watch::{Comparison, Integer, Quantifier, Values, Watch};
