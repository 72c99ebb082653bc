//! The untyped entry points behind the C and C++ routines. `c/entry.h` declares and describes them.
//!
//! Each converts its arguments, calls the core, and ends the job if that fails. All have the same
//! contract, so it stands here once: `routine` is a C string, and every other pointer is null or
//! valid for what the OpenSHMEM routine says it does with it.
#![allow(clippy::missing_safety_doc, clippy::too_many_arguments)]

mod am;
mod boundary;
mod check;
mod checkpoints;
mod collectives;
mod contexts;
mod gasnet;
mod groups;
mod memory;
mod proposals;
mod recovery;
mod requests;
mod sets;
mod setup;
mod synchronization;
mod tags;
mod teams;
mod transfers;
