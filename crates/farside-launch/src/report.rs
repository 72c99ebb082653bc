//! What the launcher tells the user.

use crate::signals::describe;
use std::fmt::{self, Display};
use std::io::{self, Write};

/// Why a job ended, when no PE has said so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    Exited { pe: u32, status: u8 },
    Killed { pe: u32, signal: i32 },
    SignalRepeated(i32),
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited { pe, status } => write!(f, "PE {pe} exited with status {status}"),
            Self::Killed { pe, signal } => {
                write!(f, "PE {pe} was killed by {}", describe(signal))?;
                if signal == libc::SIGKILL {
                    f.write_str("; a usual cause is the kernel's out-of-memory killer")?;
                }
                Ok(())
            }
            Self::SignalRepeated(signal) => {
                write!(f, "ending the job after a second {}", describe(signal))
            }
        }
    }
}

pub fn line(message: impl Display) -> String {
    format!("farside: {message}\n")
}

/// Writes a message straight to standard error, which is right while no PE runs.
pub fn print(message: impl Display) {
    // If standard error is broken, there is nowhere to say so.
    let _ = io::stderr().write_all(line(message).as_bytes());
}
