//! Starts and supervises the PEs of a job.
//!
//! The process that the user started is the *launcher*. It places the PEs and forks a
//! *supervisor*, which owns the node's memory, starts the PEs, forwards their output and ends the
//! job. Whichever of the two outlives the other kills everything that is left. On other nodes,
//! an *agent* takes the launcher's place.

mod checkpoints;
mod cluster;
mod descendants;
mod error;
mod hosts;
mod launcher;
mod layout;
mod options;
mod output;
mod placement;
mod policy;
mod poller;
mod processes;
mod program;
mod recovery;
mod relay;
mod report;
mod signals;
mod slurm;
mod spawn;
mod spelling;
mod supervisor;
mod tools;
mod topology;
mod witness;

pub use checkpoints::list as list_checkpoints;
pub use cluster::{AGENT_SUBCOMMAND, describe_launcher, serve};
pub use error::Error;
pub use launcher::run;
pub use options::Options;
pub use spelling::normalize;

/// The settings of every property test.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 2000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
