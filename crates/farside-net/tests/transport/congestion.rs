//! The congestion control of the job's own connections.

use crate::faults::eventually;
use crate::outages::{descriptors, reset_connections};
use crate::pe::{Pe, heap, loopback};
use crate::{connected, rxm};
use farside_net::Width::Eight;
use farside_net::{Atomic, Options};
use rustix::net::{getpeername, getsockname, sockopt::tcp_congestion};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;

fn systems() -> String {
    tcp_congestion(TcpListener::bind("127.0.0.1:0").unwrap()).unwrap()
}

/// The algorithm at each end of each connection to one of `pes`.
fn in_use(pes: &[Pe]) -> Vec<String> {
    let is_theirs = |socket: &OwnedFd| {
        let (Ok(local), Ok(Some(remote))) = (getsockname(socket), getpeername(socket)) else {
            return false;
        };
        let ends = [local, remote].map(SocketAddr::try_from);
        (ends.iter().flatten()).any(|end| pes.iter().any(|pe| pe.port() == end.port()))
    };
    let sockets = descriptors().filter(is_theirs);
    sockets.flat_map(tcp_congestion).collect()
}

/// One PE makes more connections than are looked for at once.
fn check(options: Options, wanted: Option<&str>, expected: &str) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let stranger = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let pes = connected::<4>(&Options {
        congestion: wanted.map(Into::into),
        ..options
    });
    let talk_and_look = || {
        for other in 1..pes.len() {
            let asker = &pes[0];
            let old = (asker.net).fetch_atomic(other, heap(0), Eight, Atomic::Fetch, asker);
            assert_eq!(old, Ok(0));
        }
        eventually(|| {
            let names = in_use(&pes);
            names.len() >= 6 && names.iter().all(|name| name == expected)
        });
    };
    talk_and_look();
    assert!(reset_connections(&pes) > 0);
    talk_and_look();
    assert_eq!(tcp_congestion(stranger).unwrap(), systems());
}

#[test]
fn reno_replaces_bbr_and_nothing_else() {
    let usual = systems();
    let expected = if usual.starts_with("bbr") {
        "reno"
    } else {
        &usual
    };
    check(loopback(), None, expected);
}

#[test]
fn a_named_algorithm_is_used() {
    check(loopback(), Some("reno"), "reno");
    check(loopback(), Some(&systems()), &systems());
}

#[test]
fn a_named_algorithm_is_used_on_rxm() {
    check(rxm(), Some("reno"), "reno");
}
