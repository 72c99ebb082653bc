//! Runs the state machines of `farside-proto` among crashes, delays and partitions.
//!
//! A [`protocol::Protocol`] wraps them in a model of the job and says what must hold. Two engines
//! drive any such model: a seeded [`simulator`] on virtual time, and an exhaustive [`checker`].

pub mod bounds;
pub mod campaign;
pub mod checker;
mod ledger;
pub mod logging;
pub mod protocol;
pub mod repairing;
pub mod scaling;
pub mod simulator;
pub mod voting;
