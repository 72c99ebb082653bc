//! Start-up under a launcher other than `oshrun`, where a node has no supervisor.
//!
//! A process [detects](Launch::detect) its launcher when the library loads. At initialization it
//! [connects](Launcher::connect) through PMIx or PMI-1, learns where the other PEs are, and
//! [joins](join) those of its node.

mod detect;
mod error;
mod globals;
mod greeting;
mod launcher;
mod mpi;
mod peer;
mod pmi;
mod pmix;
mod rendezvous;

pub use detect::{Launch, Protocol};
pub use error::{Error, Result};
pub use globals::create_globals_file;
pub use launcher::Launcher;
pub use peer::await_exit;
pub use rendezvous::{Membership, join};
