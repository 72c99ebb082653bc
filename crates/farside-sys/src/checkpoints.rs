//! Where checkpoints are kept: in the node's memory file, and in a directory.

pub mod desk;
pub mod disk;
pub mod store;
