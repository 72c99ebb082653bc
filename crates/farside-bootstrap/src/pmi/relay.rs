//! Lets MPI share the one PMI-1 connection.
//!
//! Slurm ignores a second `init`, and the first `finalize` ends the connection for both libraries.
//! So a socket of ours takes the launcher's place in `PMI_FD`, and a thread passes on whatever MPI
//! writes there, except for those two requests.

use super::Shared;
use super::connection::Connection;
use super::wire::Line;
use farside_sys::process::first_ready;
use farside_sys::threads::spawn_helper;
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

pub(super) fn install(shared: Arc<Shared>, fd: RawFd) -> io::Result<()> {
    let (near, far) = UnixStream::pair()?;
    // SAFETY: the number belongs to whoever speaks PMI, and stays open as a socket that does.
    if unsafe { libc::dup2(far.as_raw_fd(), fd) } < 0 {
        return Err(io::Error::last_os_error());
    }
    // After a failure MPI finds its socket closed, as it would have found the launcher's.
    spawn_helper("pmi", move || {
        drop(serve(&shared, &Connection::new(near.into())))
    })
}

fn serve(shared: &Shared, mpi: &Connection) -> io::Result<()> {
    let mut requests = mpi.turn();
    let launcher = &shared.connection;
    // Held from a request until its reply. Some requests have several lines.
    let mut turn = None;
    loop {
        while let Some(request) = requests.receive(Duration::ZERO)? {
            if let Some(reply) = answer(shared, &request) {
                mpi.send(reply.as_bytes())?;
            } else {
                turn.get_or_insert_with(|| launcher.turn());
                launcher.send(&request.0)?;
            }
        }
        if let Some(awaited) = &mut turn
            && let Some(reply) = awaited.receive(Duration::ZERO)?
        {
            turn = None;
            mpi.send(&reply.0)?;
        }
        let sockets = [mpi.as_fd(), launcher.as_fd()];
        first_ready(&sockets[..1 + usize::from(turn.is_some())])
            .ok_or(io::ErrorKind::BrokenPipe)?;
    }
}

/// The reply to a request that the launcher must not see.
fn answer(shared: &Shared, request: &Line) -> Option<&'static str> {
    if request.is("init") {
        if request.field("pmi_version") != Some("1") {
            return Some("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=-1\n");
        }
        shared.add_user(Shared::MPI);
        Some("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n")
    } else if request.is("finalize") {
        shared.remove_users(Shared::MPI);
        Some("cmd=finalize_ack rc=0\n")
    } else {
        None
    }
}
