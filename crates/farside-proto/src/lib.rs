//! Farside's pure logic: no I/O, clock or unsafe code.

#![forbid(unsafe_code)]

pub mod agreement;
pub mod allocator;
pub mod check;
pub mod checkpoint;
pub mod digest;
pub mod flow;
pub mod members;
pub mod messages;
pub mod profile;
pub mod repair;
pub mod schedule;
pub mod set;
pub mod size;
pub mod tags;
pub mod text;
pub mod wire;
