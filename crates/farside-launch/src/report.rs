//! What the launcher tells the user.

use crate::signals::describe;
use std::fmt::Display;
use std::io::{self, Write};

pub use farside_proto::text::{line, name_pes};

/// Why a job ended, when no PE has said so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Report {
    Exited { pe: u32, status: u8 },
    Killed { pe: u32, signal: i32 },
    KilledExiting { pe: u32, signal: i32 },
    NeverJoined { pe: u32 },
    SignalRepeated(i32),
}

impl Report {
    /// The message, for a PE that is on `node` if the job has named nodes.
    pub fn text(self, node: Option<&str>) -> String {
        let place = place(node);
        match self {
            Self::Exited { pe, status } => format!("PE {pe} exited with status {status}{place}"),
            Self::Killed { pe, signal } => {
                let hint = match signal {
                    libc::SIGKILL => "; a usual cause is the kernel's out-of-memory killer",
                    _ => "",
                };
                format!("PE {pe} was killed by {}{place}{hint}", describe(signal))
            }
            Self::KilledExiting { pe, signal } => format!(
                "PE {pe} was killed by {}{place} while it exited for shmem_global_exit, so its files may be incomplete",
                describe(signal)
            ),
            Self::NeverJoined { pe } => format!(
                "PE {pe} exited{place} without calling shmem_init, where the other PEs wait for it"
            ),
            Self::SignalRepeated(signal) => {
                format!("ending the job after a second {}", describe(signal))
            }
        }
    }
}

pub fn place(node: Option<&str>) -> String {
    node.map_or(String::new(), |name| format!(" on node {name}"))
}

/// Writes a message straight to standard error, which is right while no PE runs.
pub fn print(message: impl Display) {
    // If standard error is broken, there is nowhere to say so.
    let _ = io::stderr().write_all(line(message).as_bytes());
}
