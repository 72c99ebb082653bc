//! What the transport does to TCP connections behind the provider's back.

use rustix::net::{self, AddressFamily, SocketAddrAny, SocketFlags, SocketType};
use std::collections::HashSet;
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};

/// An attempt to connect to a peer's port, which shows whether its process still listens.
pub(crate) enum Knock {
    Refused,
    Started(OwnedFd),
}

impl Knock {
    pub fn start(address: SocketAddr) -> Option<Self> {
        let family = if address.is_ipv4() {
            AddressFamily::INET
        } else {
            AddressFamily::INET6
        };
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::socket_with(family, SocketType::STREAM, flags, None).ok()?;
        Some(match net::connect(&socket, &address) {
            Err(rustix::io::Errno::CONNREFUSED) => Self::Refused,
            _ => Self::Started(socket),
        })
    }

    pub fn was_refused(self) -> bool {
        match self {
            Self::Refused => true,
            Self::Started(socket) => {
                net::sockopt::socket_error(socket) == Ok(Err(rustix::io::Errno::CONNREFUSED))
            }
        }
    }
}

/// Shuts down an endpoint's sockets. Closing them would not do: the provider's descriptors leak
/// into child processes.
pub(crate) fn sever_sockets(own: SocketAddr, peers: &[Option<SocketAddr>]) {
    // It fails only if the connection has ended already.
    for_each_socket(own, peers, |socket| {
        _ = net::shutdown(socket, net::Shutdown::Both)
    });
}

/// Visits this process's TCP sockets that are bound to `own` or connected to one of `peers`.
pub(crate) fn for_each_socket(
    own: SocketAddr,
    peers: &[Option<SocketAddr>],
    visit: impl Fn(BorrowedFd),
) {
    let peers = HashSet::<_>::from_iter(peers.iter().flatten());
    let entries = std::fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    let numbers: Vec<RawFd> = entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    for number in numbers {
        // SAFETY: The descriptor is only examined, which is harmless if it is stale, unless it is
        // the provider's. The caller keeps those open.
        let socket = unsafe { BorrowedFd::borrow_raw(number) };
        let Some(local) = net::getsockname(socket).ok().and_then(internet) else {
            continue;
        };
        let remote = || net::getpeername(socket).ok().flatten().and_then(internet);
        if (local == own || remote().is_some_and(|remote| peers.contains(&remote)))
            && net::sockopt::socket_type(socket) == Ok(SocketType::STREAM)
        {
            visit(socket);
        }
    }
}

fn internet(address: SocketAddrAny) -> Option<SocketAddr> {
    address.try_into().ok()
}
