//! Checkpoints on disk. The launcher claims the directory, each supervisor's keeper writes its
//! node's parts there, and the PEs read them for themselves.

mod claim;
mod draft;
mod keeper;
mod listing;

pub(crate) use claim::{Claim, Directory};
pub(crate) use keeper::{Keeper, has_unwritten};
pub use listing::list;
