//! Models that run the runtime's lock-free source files under loom. Here `std` is a stand-in, so
//! the files are the ones that ship. Loom follows the language's memory model, not a processor's.
// The included files have unit tests, which belong to their own crates.
#![cfg(not(test))]

// The network's lock finds its futex under this name.
extern crate self as rustix;

mod futex;
pub mod models;
mod support;

mod thread {
    pub(crate) use crate::futex::timed as futex;
}

#[allow(dead_code, reason = "the models use a part of each file")]
#[path = "../.."]
mod shipped {
    #[path = "farside-sys/src/bed.rs"]
    pub mod bed;
    #[path = "farside-sys/src/bell.rs"]
    pub mod bell;
    #[path = "farside-sys/src/board.rs"]
    pub mod board;
    #[path = "farside-core/src/lockfree/chain.rs"]
    pub mod chain;
    #[path = "farside-core/src/handles.rs"]
    pub mod handles;
    #[path = "farside-net/src/lock.rs"]
    pub mod network_lock;
    #[path = "farside-core/src/lockfree/slot.rs"]
    pub mod slot;
    #[path = "farside-core/src/lockfree/tickets.rs"]
    pub mod tickets;
    #[path = "farside-sys/src/word.rs"]
    pub mod word;
}
