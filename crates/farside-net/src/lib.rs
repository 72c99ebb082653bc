//! Moves bytes and active messages between nodes, over libfabric.
//!
//! Each PE has one [`Network`], which any thread may call. `docs/transport.md` describes the
//! protocol.
//!
//! # Life
//!
//! 1. [`Network::open`] loads libfabric and opens an endpoint. It sets four environment
//!    variables, so call it before the program starts threads if that is possible.
//! 2. [`register`](Network::register) the handlers, and [`set_heap_len`](Network::set_heap_len)
//!    now and whenever the heap's extent changes.
//! 3. Exchange every PE's [`card`](Network::card) by other means, and
//!    [`connect`](Network::connect). This starts the progress thread. Connections themselves are
//!    made on first use.
//! 4. After a last barrier, [`close`](Network::close). Or [`shut`](Network::shut) it at any time,
//!    and open another. A forked child must leave the network alone, and not drop it.
//!
//! # Operations
//!
//! A remote [`Address`] is an index into [`Config::regions`] and an offset.
//!
//! | For | Use |
//! |---|---|
//! | Contiguous bytes | [`put`](Network::put), [`put_nbi`](Network::put_nbi), [`put_signal`](Network::put_signal), [`get`](Network::get), [`get_nbi`](Network::get_nbi) |
//! | Words, without waiting | [`try_put`](Network::try_put), [`try_get_nbi`](Network::try_get_nbi), [`try_atomic`](Network::try_atomic) |
//! | Blocks | [`put_strided`](Network::put_strided), [`get_strided`](Network::get_strided), [`get_strided_nbi`](Network::get_strided_nbi) |
//! | Atomics | [`atomic`](Network::atomic), [`fetch_atomic`](Network::fetch_atomic), [`fetch_atomic_nbi`](Network::fetch_atomic_nbi) |
//! | Order | [`fence`](Network::fence), [`quiet`](Network::quiet), [`quiet_pes`](Network::quiet_pes), [`milestone`](Network::milestone), [`flush`](Network::flush) |
//! | Locks | [`acquire`](Network::acquire), [`try_acquire`](Network::try_acquire), [`locks_in_use`](Network::locks_in_use), [`release`](Network::release), [`hand_over`](Network::hand_over) |
//! | Collectives | [`send`](Network::send), [`start_send`](Network::start_send), [`hold_send`](Network::hold_send), [`receive`](Network::receive), [`receive_into`](Network::receive_into), [`arrived`](Network::arrived) |
//! | Active messages | [`register`](Network::register), [`send_active`](Network::send_active), [`send_voucher`](Network::send_voucher), [`redeem`](Network::redeem), [`counters`](Network::counters) |
//! | Dead PEs | [`abandon`](Network::abandon), [`readmit`](Network::readmit) |
//!
//! Small operations are packed for each destination. A pack leaves when it is full, at the next
//! [`progress`](Network::progress), or after a few [ticks](Options::tick). So call `progress` at
//! least once in every routine that waits or tests, even one whose condition already holds.
//!
//! Buffers are raw slices, since peers may be writing to them. A reference coerces to one.
//!
//! # Waiting
//!
//! Every call that may have to wait takes the caller's loop as a [`Wait`]. No lock is held while
//! that runs, and it may call the network itself.
//!
//! ```
//! use farside_net::{Interrupted, Network, Wait};
//! use std::time::Duration;
//!
//! struct Loop<'a>(&'a Network);
//!
//! impl Wait for Loop<'_> {
//!     fn wait(&self, _pe: usize, done: &mut dyn FnMut() -> bool) -> Result<(), Interrupted> {
//!         let mut turns = 0;
//!         loop {
//!             let seen = self.0.progress();
//!             if done() {
//!                 return Ok(());
//!             }
//!             if self.0.failure().is_some() {
//!                 return Err(Interrupted);
//!             }
//!             turns += 1;
//!             if turns > 1000 {
//!                 self.0.sleep(seen, Duration::from_millis(10));
//!             }
//!         }
//!     }
//! }
//! ```
//!
//! A turn costs one system call on TCP, or a few dozen if the loop says that it
//! [may spin](Wait::may_spin). Restart the spinning when the [`Activity`] changes. A loop
//! may also sleep elsewhere, as on a futex: the progress thread then takes over after a few ticks,
//! and calls [`Config::on_activity`].
//!
//! # Errors
//!
//! What a broken connection loses is sent again. A peer fails when it breaks the protocol, when
//! its process is certainly gone, or when it stays silent for [`Options::silence_limit`] while we
//! wait for it or have sent it something. Calls that involve it then return [`Error::Peer`], and
//! [`failure`](Network::failure) reports it to threads that wait for something else.
//!
//! A blocking call's buffer is free on return, whatever the result. RDMA can't be recalled from a
//! living peer, so an interrupted call first sees its transfers out, in a loop of its own. For a
//! dead peer that ends with the peer's failure, or when another thread abandons it.
//!
//! On TCP, nothing lands after a peer's failure. A network card may still finish a transfer that
//! it had begun with that peer, until its own timeout or [`shut`](Network::shut).

#[cfg(target_endian = "big")]
compile_error!("the wire format and the ticket locks assume a little-endian machine");

mod active;
mod atomics;
mod card;
mod config;
mod engine;
mod error;
mod everything;
mod helper;
mod lock;
mod locks;
mod memory;
mod messages;
mod milestone;
mod network;
mod ofi;
mod os;
mod request;
mod rma;
mod sockets;
mod steadfast;
mod strided;
mod vouchers;
mod waiting;

pub use active::{Counters, Delivery, MAX_ACTIVE_PAYLOAD};
pub use config::{Config, Options, Region};
pub use error::{Cause, Error, Interrupted, Result};
pub use farside_proto::wire::{Address, Atomic, Width};
pub use memory::{EVERYTHING, HEAP};
pub use messages::{Envelope, Sending};
pub use milestone::Milestone;
pub use network::{Activity, Network};
pub use ofi::{Provider, Survey, survey};
pub use strided::Strided;
pub use waiting::Wait;
