//! Connections that break, and lose what was on its way.

use crate::operations::pattern;
use crate::pe::{Pe, heap, loopback};
use crate::{connected, rxm, strict};
use farside_net::Width::Eight;
use farside_net::*;
use rustix::net::{Shutdown, connect_unspec, getpeername, getsockname, shutdown};
use std::net::SocketAddr;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// Resets the connections that `pes` have accepted, and says how many there were.
pub fn reset_connections(pes: &[Pe]) -> usize {
    let is_accepted = |socket: &OwnedFd| {
        let local = getsockname(socket)
            .ok()
            .and_then(|local| SocketAddr::try_from(local).ok());
        getpeername(socket).is_ok()
            && local.is_some_and(|local| pes.iter().any(|pe| pe.port() == local.port()))
    };
    let reset = |socket: &OwnedFd| {
        let is_reset = connect_unspec(socket).is_ok();
        // This fails, but leaves the socket readable as a reset from outside does.
        let _ = shutdown(socket, Shutdown::Both);
        is_reset
    };
    descriptors().filter(is_accepted).filter(reset).count()
}

/// Copies of this process's descriptors, which stay what they are whatever other threads close.
pub fn descriptors() -> impl Iterator<Item = OwnedFd> {
    let numbers = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
    let numbers: Vec<i32> = numbers
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    numbers.into_iter().filter_map(|number| {
        // SAFETY: A stale number only makes the call fail, and the copy is ours.
        unsafe {
            let copy = libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 0);
            (copy >= 0).then(|| OwnedFd::from_raw_fd(copy))
        }
    })
}

/// One round of every kind of traffic with the other PE, each checked.
fn round(pe: &Pe, round: u64) {
    let (net, other) = (&pe.net, 1 - pe.me);
    for _ in 0..50 {
        net.atomic(other, heap(0), Eight, Atomic::Add(1), pe)
            .unwrap();
    }
    assert_eq!(
        net.fetch_atomic(other, heap(0), Eight, Atomic::Add(1), pe),
        Ok(round * 51 + 50)
    );
    for len in [20_000, 2 << 20] {
        let (bytes, mut back) = (pattern(round as usize, len), vec![0; len]);
        pe.put(other, heap(64), &bytes).unwrap();
        net.quiet(pe).unwrap();
        // SAFETY: The buffers outlive the calls.
        unsafe {
            net.get(other, heap(64), &mut back[..], pe).unwrap();
            let sending = net.start_send(other, 0, 0, &bytes[..], pe).unwrap();
            assert!(net.receive(other, 0, 0, pe).unwrap() == bytes);
            sending.finish(pe).unwrap();
        }
        assert!(back == bytes);
    }
}

/// Both PEs run rounds until `disturb` has returned.
fn survive(options: Options, disturb: fn(&[Pe])) {
    let pes = connected::<2>(&Options {
        silence_limit: Some(Duration::from_secs(4)),
        ..options
    });
    let is_over = AtomicBool::new(false);
    let run = |pe: &Pe| {
        for number in 0.. {
            round(pe, number);
            if pe.me == 0 && is_over.load(SeqCst) {
                pes.iter()
                    .for_each(|pe| pe.word(8).store(number + 1, SeqCst));
            }
            pe.barrier();
            if pe.word(8).load(SeqCst) == number + 1 {
                return assert_eq!(pe.word(0).load(SeqCst), (number + 1) * 51);
            }
        }
    };
    std::thread::scope(|scope| {
        pes.iter().for_each(|pe| _ = scope.spawn(|| run(pe)));
        disturb(&pes);
        is_over.store(true, SeqCst);
    });
    assert!(pes.iter().all(|pe| pe.net.failure().is_none()));
    assert!(has_repeated(&pes));
}

fn has_repeated(pes: &[Pe]) -> bool {
    pes.iter().any(|pe| pe.net.counters().repeated > 0)
}

/// `FARSIDE_TEST_CYCLES` makes it longer.
fn reset_often(pes: &[Pe]) {
    let cycles = std::env::var("FARSIDE_TEST_CYCLES").map_or(4, |text| text.parse().unwrap());
    // A reset that finds nothing on its way loses nothing, so a few more may be needed.
    for cycle in (0..cycles + 20).take_while(|&cycle| cycle < cycles || !has_repeated(pes)) {
        let before = pes[0].word(0).load(SeqCst);
        crate::faults::eventually(|| pes[0].word(0).load(SeqCst) > before + 51);
        std::thread::sleep(Duration::from_micros(cycle * 1300 % 9000));
        assert!(reset_connections(pes) > 0);
    }
}

#[test]
fn resets_lose_and_repeat_nothing_by_default() {
    survive(loopback(), reset_often);
}

#[test]
fn resets_lose_and_repeat_nothing_on_rxm() {
    survive(rxm(), reset_often);
}

#[test]
fn lost_packets_and_failed_transfers_are_made_up_for() {
    survive(strict("lossy"), |pes| {
        crate::faults::eventually(|| pes[0].word(0).load(SeqCst) > 3 * 51)
    });
}
