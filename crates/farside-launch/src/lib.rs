//! Starts and supervises the PEs of a job.
//!
//! The process that the user started is the *launcher*. It places the PEs and forks a
//! *supervisor*, which owns the node's memory, starts the PEs, forwards their output and ends the
//! job. Whichever of the two outlives the other kills everything that is left.

mod descendants;
mod error;
mod launcher;
mod options;
mod output;
mod placement;
mod policy;
mod poller;
mod processes;
mod program;
mod relay;
mod report;
mod signals;
mod spawn;
mod spelling;
mod supervisor;
mod topology;
mod witness;

pub use error::Error;
pub use launcher::run;
pub use options::Options;
pub use spelling::normalize;
