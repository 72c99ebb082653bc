//! What Farside needs from Linux.

pub mod address;
pub mod biased;
pub mod board;
pub mod checkpoints;
pub mod copy;
pub mod cpu;
pub mod crash;
pub mod futex;
pub mod halt;
mod headroom;
pub mod image;
pub mod job;
pub mod journal;
pub mod limits;
pub mod mapping;
pub mod notices;
pub mod numa;
pub mod pages;
pub mod peer_memory;
pub mod process;
pub mod roster;
pub mod source;
pub mod streams;
pub mod strided;
mod succession;
pub mod threads;
pub mod word;
