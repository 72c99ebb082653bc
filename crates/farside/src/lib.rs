//! OpenSHMEM in safe Rust.
//!
//! A job is many copies of one program, each a *PE*. They allocate *symmetric* arrays together, and
//! then any PE reads, writes and updates any other's copy without its help.
//!
//! ```
//! use farside::op::Sum;
//!
//! fn main() -> farside::Result<()> {
//!     let world = farside::init()?;
//!     let (me, n) = (world.my_pe(), world.n_pes());
//!
//!     let inbox = world.alloc::<u64>(2)?;
//!     inbox[1].put(me as u64, (me + 1) % n)?;
//!     world.barrier()?;
//!     assert_eq!(inbox[1].load() as usize, (me + n - 1) % n);
//!
//!     assert_eq!(world.reduce_value(1, Sum)?, n);
//!     Ok(())
//! }
//! ```
//!
//! `cargo run` runs this as one PE, and `oshrun -n 4 target/debug/ring` as four.
//!
//! | To | Use |
//! |---|---|
//! | Allocate | [`World::alloc`], [`World::alloc_var`] |
//! | Put and get | [`SymSlice`] and [`SymCell`], which indexing a [`Sym`] gives |
//! | Overlap transfers with work | [`Context::scope`] |
//! | Update atomically, or wait for a value | [`SymCell`], [`SymSlice::watch`] |
//! | Compute on plain slices | [`World::lend`] |
//! | Run a function on another PE | [`World::handler`] |
//! | Exclude other PEs | [`Lock`] |
//! | Synchronize, broadcast, reduce and gather | [`Team`] |
//! | Overlap collectives with work, or complete transfers one by one | [`Team::requests`] |
//! | Allocate or lock within a team | [`TeamArray`], [`TeamLock`] |
//! | Make a team without the other PEs | [`Set`], [`Group`] |
//! | Survive crashes | [`World::run_resilient`], or [`set_crash_handler`] and [`World::repair`] |
//! | Pass messages by name, and recover one PE alone | [`Tag`], [`World::checkpoint_local`] |
//! | Build a runtime on acknowledged messages | [`messages`] |
//! | Run a `#[test]` on several PEs | The module `test`, under the feature of that name |
//!
//! # Collective calls
//!
//! A call marked **Collective** must be made by every member of its team, in the same order. PEs
//! that disagree end the job with a message that names both calls. So does a deadlock, or a panic.
//!
//! # Why it is safe
//!
//! - No reference points at memory that a peer may write. A [`SymSlice`] is only a name for its
//!   elements, and [`World::lend`] gives real slices only while no PE can name them.
//! - Elements are [`Pod`], so transfers that race give a mixture of their bytes, which is still a
//!   value. Order them with barriers, signals or locks to get the value that you meant.
//! - Dropping an array is local. Its memory is reused only after every PE has dropped it.
//! - The library stays open until the process exits, so no handle outlives it.
//! - Nothing relies on a destructor: [`mem::forget`](std::mem::forget) can only leak.

#![deny(missing_docs)]

mod active;
mod atomic;
mod boundary;
mod checkpoint;
mod collective;
mod context;
mod direct;
mod error;
mod group;
mod heap;
mod loan;
mod locality;
mod lock;
pub mod messages;
pub mod op;
mod proposals;
mod recovery;
mod reduce;
mod request;
mod scope;
mod set;
mod split;
mod staging;
mod sym;
mod tags;
mod team;
mod team_memory;
#[cfg(feature = "test")]
pub mod test;
mod transfer;
mod wait;
mod world;

pub use active::{Handler, Incoming, Payload, ReplyHandler};
pub use atomic::{Atomic, AtomicInteger};
pub use bytemuck::{self, Pod, Zeroable};
pub use checkpoint::{Parts, State};
pub use context::Context;
pub use error::{Error, ErrorKind, Result};
pub use group::Group;
pub use loan::Lend;
pub use lock::{Lock, LockGuard};
pub use recovery::{
    OnCrash, Repair, clear_crash_handler, incarnation, is_crash_pending, set_crash_handler,
};
pub use request::{Request, Requests};
pub use scope::Scope;
pub use set::Set;
pub use sym::{Sym, SymCell, SymSlice, SymVar};
pub use tags::{Subscription, Tag};
pub use team::Team;
pub use team_memory::{HeapUsage, TeamArray, TeamLock, TeamLockGuard};
pub use transfer::{Signal, Strides};
pub use wait::{Cmp, Waitable, Watch};
pub use world::{World, global_exit, init};

/// Keeps other crates from implementing the traits that soundness rests on.
mod sealed {
    pub trait Sealed {}
}
