//! The protocols by which PEs agree through shared memory. Each file uses nothing else of this
//! crate, so that `farside-loom` can compile it as it is and explore its interleavings.

pub mod chain;
pub mod slot;
pub mod tickets;
