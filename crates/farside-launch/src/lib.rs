//! Starts and supervises the PEs of a job.

#[allow(dead_code)]
mod options;
mod spelling;

pub use options::Options;
pub use spelling::normalize;

use farside_sys::job::{Node, TICKET_VARIABLE, Ticket};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::ExitStatusExt;

/// Why a job could not be run.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] std::io::Error);

/// Runs a job to its end, and gives its exit status.
pub fn run(options: &Options) -> Result<u8, Error> {
    let pes = options.pes.unwrap_or(1);
    let node = Node::create(&(0..pes).collect::<Vec<_>>())?;
    let (lifeline, _held) = std::io::pipe()?;
    for fd in [node.memory(), node.bell(), lifeline.as_fd()] {
        rustix::io::fcntl_setfd(fd, rustix::io::FdFlags::empty()).map_err(std::io::Error::from)?;
    }
    let mut pids = Vec::new();
    for seat in 0..pes {
        let ticket = Ticket {
            pes,
            seat,
            memory: node.memory().as_raw_fd(),
            bell: node.bell().as_raw_fd(),
            lifeline: lifeline.as_raw_fd(),
        };
        let child = std::process::Command::new(&options.command[0])
            .args(&options.command[1..])
            .env(TICKET_VARIABLE, ticket.to_string())
            .spawn()?;
        pids.push(child.id() as i32);
    }
    let mut first = 0;
    while let Ok(Some((pid, raw))) = rustix::process::wait(rustix::process::WaitOptions::empty()) {
        let exit = std::process::ExitStatus::from_raw(raw.as_raw());
        let status = exit.code().or(exit.signal().map(|n| 128 + n)).unwrap_or(1) as u8;
        if let Some(seat) = pids.iter().position(|&p| p == pid.as_raw_pid()) {
            node.seats()[seat].set_exited(status);
        }
        if first == 0 {
            first = status;
        }
    }
    Ok(node.header().ending().map_or(first, |ending| ending.status))
}
