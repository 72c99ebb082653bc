//! Jobs on other nodes than this machine alone.
//!
//! The launcher, here called the *head*, starts an *agent* on each node, and talks to it over the
//! agent's standard input and output. The agent stands in for the launcher there: it forks an
//! ordinary supervisor, and gives it streams like the launcher's own. Nothing that the job does can
//! block an agent, so its silence means that the node or the link is gone.

mod agent;
mod frames;
mod head;
mod input;
mod lease;
mod link;
mod messages;
mod outbox;
mod peer;
mod starter;
mod uplink;
mod verdict;

pub use agent::serve;
pub use head::run;
pub use starter::{AGENT_SUBCOMMAND, describe_launcher};
pub use uplink::Uplink;
