//! What Farside needs from Linux.

pub mod board;
pub mod futex;
pub mod job;
pub mod mapping;
