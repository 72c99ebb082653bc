//! The congestion control of an endpoint's TCP connections, for which libfabric has no setting.

use super::{Endpoint, parse_socket_address};
use crate::sockets::for_each_socket;
use crate::{Error, Result};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

/// An algorithm other than the system's, which each new socket must be given.
pub(super) struct Congestion {
    name: String,
    /// How many connections may have been made, and how many of those were looked for.
    made: u64,
    seen: u64,
}

impl Congestion {
    /// BBR is meant for long paths: it paces its packets and measures each receipt, which inside a
    /// cluster only costs time. So unless one is `wanted`, Reno replaces it, as any user may ask.
    pub fn choose(wanted: Option<&str>) -> Result<Option<Self>> {
        let (family, kind) = (AddressFamily::INET, SocketType::STREAM);
        let socket = net::socket_with(family, kind, SocketFlags::CLOEXEC, None)
            .map_err(|error| Error::system("opening a TCP socket", error))?;
        let usual = sockopt::tcp_congestion(&socket).unwrap_or_default();
        let name = match wanted {
            Some(name) => {
                sockopt::set_tcp_congestion(&socket, name).map_err(|error| refusal(name, error))?;
                name
            }
            None if usual.starts_with("bbr") => "reno",
            None => &usual,
        };
        Ok((name != usual).then(|| Self {
            name: name.into(),
            made: 0,
            seen: 0,
        }))
    }
}

fn refusal(name: &str, error: Errno) -> Error {
    let cause = match error {
        Errno::NOENT => "it is not in net.ipv4.tcp_available_congestion_control".into(),
        Errno::PERM => "it is not in net.ipv4.tcp_allowed_congestion_control".into(),
        _ => error.to_string(),
    };
    Error::Invalid(format!(
        "TCP cannot use the congestion control {name:?}: {cause}"
    ))
}

impl Endpoint {
    /// Takes note that the provider may have made a connection. Finding it takes a look at every
    /// descriptor, so all but a few are left for [`tune_new_sockets`](Self::tune_new_sockets).
    pub fn note_connection(&mut self) {
        let Some(congestion) = &mut self.congestion else {
            return;
        };
        congestion.made += 1;
        if congestion.made.is_power_of_two() {
            self.tune_sockets();
        }
    }

    pub fn tune_new_sockets(&mut self) {
        if (self.congestion.as_ref()).is_some_and(|state| state.seen != state.made) {
            self.tune_sockets();
        }
    }

    /// The listening socket is among them, and passes its algorithm on to those that it accepts.
    #[cold]
    pub(super) fn tune_sockets(&mut self) {
        let Some(mut congestion) = self.congestion.take() else {
            return;
        };
        congestion.seen = congestion.made;
        let own = self.address().ok();
        if let Some(own) = own.as_deref().and_then(parse_socket_address) {
            // A socket that refuses still works.
            for_each_socket(own, &self.sockets, |socket| {
                _ = sockopt::set_tcp_congestion(socket, &congestion.name)
            });
        }
        self.congestion = Some(congestion);
    }
}
