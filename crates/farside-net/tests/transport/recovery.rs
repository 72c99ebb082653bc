//! Abandoned and readmitted PEs, interrupted calls, and networks that are shut and opened anew.

use crate::faults::{GiveUp, Server, eventually, impatient};
use crate::operations::pattern;
use crate::pe::{Pe, SECRET, heap, loopback};
use crate::{connect, connected, rxm, strict};
use farside_net::Width::Eight;
use farside_net::*;
use rustix::process::Signal;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;
use std::time::Duration;

const LONG: usize = 3 << 20;

fn abandoned<T>(pe: usize) -> Result<T> {
    Err(Error::Peer {
        pe,
        cause: Cause::Abandoned,
    })
}

fn count(pe: &Pe, on: usize) -> Result<u64> {
    pe.net.fetch_atomic(on, heap(0), Eight, Atomic::Add(1), pe)
}

#[test]
fn an_abandoned_peer_is_left_out_and_not_heard() {
    let [a, b, c] = connected(&loopback());
    assert_eq!(count(&c, 0), Ok(0));
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| a.net.receive(2, 0, 0, &a));
        std::thread::sleep(Duration::from_millis(20));
        a.put(2, heap(0), &[1]).unwrap();
        a.put(1, heap(0), &[1]).unwrap();
        a.net.abandon(2);
        assert_eq!(waiter.join().unwrap(), abandoned(2));
    });
    c.put(0, heap(0), &[9]).unwrap();
    c.net.flush();
    assert_eq!(a.put(2, heap(0), &[1]), abandoned(2));
    assert_eq!(count(&a, 2), abandoned(2));
    a.net.fence(&a).unwrap();
    a.net.quiet_pes(&[2, 1], &a).unwrap();
    assert_eq!(b.word(0).load(SeqCst), 1);
    std::thread::scope(|scope| {
        [&a, &b]
            .map(|pe| scope.spawn(|| pe.net.close(pe).unwrap()))
            .len()
    });
    assert_eq!((a.word(0).load(SeqCst), a.net.failure()), (1, None));
}

#[test]
fn failures_are_reported_until_each_peer_is_abandoned() {
    let [a, b, c] = connected(&loopback());
    for culprit in [&b, &c] {
        culprit.net.send_active(0, 3, &[], culprit).unwrap();
        eventually(|| a.get_word(culprit.me, heap(0)).is_err());
    }
    for pe in [1, 2] {
        assert!(matches!(a.net.failure(), Some(Error::Peer { pe: named, .. }) if named == pe));
        a.net.abandon(pe);
    }
    assert_eq!((a.net.failure(), a.net.quiet(&a)), (None, Ok(())));
}

/// PE 1 is stopped with a get and a flood of puts outstanding, and resumes after its abandonment.
fn a_stopped_peer_is_cut_loose(options: &Options) {
    let ([a, c], server) = Server::start_among(options);
    c.put(0, heap(8), &[1]).unwrap();
    c.net.quiet(&c).unwrap();
    server.signal(Signal::STOP);
    // A child inherits the provider's sockets.
    let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let mut target = vec![7; 1 << 20];
    std::thread::scope(|scope| {
        let flood = scope.spawn(|| {
            loop {
                a.put(1, heap(0), &[1; 8])?;
                a.net.flush();
            }
        });
        // SAFETY: The buffer is free on return.
        let get = scope.spawn(|| unsafe { a.net.get(1, heap(0), &mut target[..], &a) });
        eventually(|| a.net.counters().pending > 0);
        std::thread::sleep(Duration::from_millis(100));
        assert_eq!(count(&a, 2), Ok(0));
        // SAFETY: The heap outlives the network.
        unsafe { a.net.put_nbi(2, heap(64), a.heap.bytes(0, 4 * LONG), &a) }.unwrap();
        a.net.abandon(1);
        assert_eq!(
            [flood.join().unwrap(), get.join().unwrap()],
            [abandoned::<()>(1), abandoned(1)]
        );
    });
    server.signal(Signal::CONT);
    child.wait().unwrap();
    a.net.quiet(&a).unwrap();
    assert_eq!(c.word(72).load(SeqCst), 1);
    assert_eq!((count(&a, 2), count(&c, 0)), (Ok(1), Ok(0)));
    std::thread::sleep(Duration::from_millis(300));
    assert!(std::hint::black_box(target).iter().all(|&byte| byte == 7));
    assert_eq!(
        (a.net.counters().pending, a.net.failure(), c.net.failure()),
        (0, None, None)
    );
}

#[test]
fn a_stopped_peer_is_cut_loose_by_default() {
    a_stopped_peer_is_cut_loose(&loopback());
}

#[test]
fn a_stopped_peer_is_cut_loose_on_rxm() {
    a_stopped_peer_is_cut_loose(&rxm());
}

#[test]
fn a_readmitted_pe_starts_afresh() {
    for options in [loopback(), rxm(), strict("psm3")] {
        let [a, old, c] = [0, 1, 2].map(|me| Pe::open(me, 3, &options));
        let cards = [a.net.card(), old.net.card(), c.net.card()];
        a.net.connect(&cards).unwrap();
        old.net.connect(&cards).unwrap();
        c.net.connect(&[cards[0], &[], cards[2]]).unwrap();
        assert_eq!(count(&c, 1), abandoned(1));
        a.put(1, heap(64), &pattern(1, LONG)).unwrap();
        assert_eq!(count(&a, 1), Ok(0));
        let new = Pe::open(1, 3, &options);
        assert!(matches!(
            a.net.readmit(1, new.net.card()),
            Err(Error::Invalid(_))
        ));
        a.net.abandon(1);
        assert!(matches!(a.net.readmit(1, cards[1]), Err(Error::Invalid(_))));

        // The new one speaks too early, and the old one too late.
        new.net
            .connect(&[cards[0], new.net.card(), cards[2]])
            .unwrap();
        new.net
            .atomic(0, heap(0), Eight, Atomic::Add(1), &new)
            .unwrap();
        eventually(|| a.net.counters().rejected >= 1);
        for pe in [&a, &c] {
            pe.net.readmit(1, new.net.card()).unwrap();
        }
        let rejected = a.net.counters().rejected;
        old.net
            .atomic(0, heap(0), Eight, Atomic::Add(100), &old)
            .unwrap();
        eventually(|| a.net.counters().rejected > rejected);
        assert_eq!(
            [count(&new, 0), count(&a, 1), count(&c, 1)],
            [Ok(1), Ok(0), Ok(1)]
        );
        a.put(1, heap(64), &vec![5; LONG]).unwrap();
        assert_eq!(new.word(LONG).load(SeqCst), u64::from_le_bytes([5; 8]));
    }
}

#[test]
fn an_interrupted_message_arrives_whole_though_its_buffer_is_reused() {
    for options in [loopback(), rxm(), strict("efa")] {
        let [a, b] = connected(&options);
        for (round, len) in [32_700, LONG].repeat(4).into_iter().enumerate() {
            let mut bytes = pattern(round, len);
            let mut send = || {
                // Giving up on room for the message would send nothing at all.
                // SAFETY: The buffer is free once the send is finished.
                let sending = unsafe { a.net.start_send(1, 0, 0, &bytes[..], &a) };
                let sent = sending.unwrap().finish(&GiveUp);
                assert!(matches!(sent, Ok(()) | Err(Error::Interrupted)));
                bytes.fill(0);
                a.net.quiet(&a).unwrap();
            };
            let receive = || {
                b.until(|| !b.net.arrived(0).is_empty());
                b.net.receive(0, 0, 0, &GiveUp).unwrap()
            };
            // The receiver comes afterwards, or is reading already.
            let received = if round < 2 {
                send();
                receive()
            } else {
                std::thread::scope(|scope| {
                    let receiver = scope.spawn(receive);
                    send();
                    receiver.join().unwrap()
                })
            };
            assert!(received == pattern(round, len));
        }
        assert_eq!((a.net.failure(), b.net.failure()), (None, None));
    }
}

#[test]
fn an_interrupted_transfer_is_over_on_return() {
    let [a, b] = connected(&loopback());
    let mut bytes = vec![1; LONG];
    // If this thread stalls, a transfer may be complete before its wait can give up.
    let was_interrupted = |outcome: Result<()>| {
        assert!(matches!(outcome, Ok(()) | Err(Error::Interrupted)));
        assert_eq!(a.net.counters().pending, 0);
        outcome.is_err()
    };
    // This fetches the key, so that the others start their transfers with no wait.
    a.put(1, heap(0), &bytes).unwrap();
    // SAFETY: The buffer is free on return.
    eventually(|| was_interrupted(unsafe { a.net.get(1, heap(LONG), &mut bytes[..], &GiveUp) }));
    eventually(|| {
        b.word(LONG - 8).store(1, SeqCst);
        // SAFETY: As above.
        let outcome = unsafe { a.net.put(1, heap(0), &bytes[..], &GiveUp) };
        assert_eq!(b.word(LONG - 8).load(SeqCst), 0);
        was_interrupted(outcome)
    });
}

#[test]
fn tickets_are_counted_and_an_unwanted_one_is_passed_on() {
    let ([home, b, c], lock) = (connected(&loopback()), heap(64));
    assert_eq!(b.net.try_acquire(0, lock, &GiveUp), Ok(true));
    assert_eq!(c.net.try_acquire(0, lock, &c), Ok(false));
    assert_eq!(c.net.acquire(0, lock, &GiveUp), Err(Error::Interrupted));
    c.net.quiet(&c).unwrap();
    eventually(|| home.word(64).load(SeqCst) == 2 << 32);
    assert_eq!(home.net.locks_in_use(), [lock]);
    b.net.release(0, lock, &b).unwrap();
    eventually(|| home.net.locks_in_use().is_empty());
    assert_eq!(home.word(64).load(SeqCst), 2 << 32 | 2);
    b.net.acquire(0, lock, &b).unwrap();
    home.net.abandon(1);
    home.net.shut();
    assert_eq!(home.net.locks_in_use(), [lock]);
}

#[test]
fn a_lock_is_handed_over_only_behind_packed_writes_to_its_next_holder() {
    let ([home, next], lock) = (connected(&loopback()), heap(64));
    // The home holds ticket 0.
    home.word(64).store(1 << 32, SeqCst);
    std::thread::scope(|scope| {
        let holder = scope.spawn(|| {
            next.net.acquire(0, lock, &next).unwrap();
            next.word(8).load(SeqCst)
        });
        eventually(|| home.word(64).load(SeqCst) == 2 << 32);
        assert!(!home.net.hand_over(lock), "there is nothing to follow");
        // A write may be confirmed at any beat, after which there is again nothing to follow.
        eventually(|| {
            home.put(1, heap(8), &7u64.to_le_bytes()).unwrap();
            let did = home.net.hand_over(lock);
            home.net.quiet(&home).unwrap();
            did
        });
        assert_eq!(holder.join().unwrap(), 7);
    });
    assert_eq!(home.word(64).load(SeqCst), 2 << 32 | 1);
    next.net.release(0, lock, &next).unwrap();
    eventually(|| home.word(64).load(SeqCst) == 2 << 32 | 2);
}

#[test]
fn a_lock_is_not_handed_over_while_anything_else_is_unfinished() {
    type Start = fn(&Pe, *mut [u8]) -> Result<()>;
    let others: [Start; 3] = [
        |home, _| home.put(2, heap(8), &[1; 8]),
        // SAFETY: The buffer lasts until the quiet.
        |home, buffer| unsafe { home.net.put_nbi(1, heap(4096), buffer, home) },
        // SAFETY: As above.
        |home, buffer| unsafe { home.net.get_nbi(1, heap(0), &mut (&mut *buffer)[..8], home) },
    ];
    for start_other in others {
        let (pes, lock) = (connected::<3>(&loopback()), heap(64));
        let ([home, next, _], mut buffer) = (&pes, vec![0; 1 << 16]);
        home.word(64).store(1 << 32, SeqCst);
        assert_eq!(next.net.acquire(0, lock, &GiveUp), Err(Error::Interrupted));
        eventually(|| home.word(64).load(SeqCst) == 2 << 32);
        // This fetches the key for RDMA.
        home.put(1, heap(4096), &buffer).unwrap();
        // A peer serves nothing while one of its handlers runs.
        let gate = std::sync::Arc::new(std::sync::Barrier::new(3));
        for peer in &pes[1..] {
            let gate = gate.clone();
            peer.net
                .register(1, move |_| _ = [gate.wait(), gate.wait()]);
            home.net.send_active(peer.me, 1, &[], home).unwrap();
        }
        gate.wait();
        start_other(home, &raw mut buffer[..]).unwrap();
        home.put(1, heap(8), &[1; 8]).unwrap();
        let did = home.net.hand_over(lock);
        gate.wait();
        assert!(!did);
        home.net.quiet(home).unwrap();
        // Then it is, and a ticket that nobody waits for comes straight back.
        eventually(|| {
            home.put(1, heap(8), &[2; 8]).unwrap();
            let did = home.net.hand_over(lock);
            home.net.quiet(home).unwrap();
            did
        });
        eventually(|| home.word(64).load(SeqCst) == 2 << 32 | 2);
    }
}

#[test]
fn long_active_messages_reach_any_pe_from_any_thread() {
    for options in [
        loopback(),
        rxm(),
        Options {
            buffer_bytes: 1 << 20,
            ..loopback()
        },
    ] {
        let pes = connected::<2>(&options);
        let (a, (sender, arrivals)) = (&pes[0], mpsc::channel());
        for pe in &pes {
            let (sender, me) = (sender.clone(), pe.me);
            pe.net.register(1, move |message| {
                sender.send((message.payload.to_vec(), me)).unwrap()
            });
        }
        let lens = [0, a.net.max_active_len() + 1, 300_001, MAX_ACTIVE_PAYLOAD];
        let all = lens
            .into_iter()
            .flat_map(|len| [0, 1].map(|to| (pattern(len, len), to)));
        let mut sent: Vec<_> = all.collect();
        std::thread::scope(|scope| {
            for (payload, to) in &sent {
                scope.spawn(|| a.net.send_active(*to, 1, payload, a).unwrap());
            }
        });
        let mut arrived: Vec<_> = sent
            .iter()
            .map(|_| arrivals.recv_timeout(crate::pe::PATIENCE).unwrap())
            .collect();
        sent.sort();
        arrived.sort();
        assert!(arrived == sent);
    }
}

#[test]
fn shutting_ends_other_threads_calls_and_all_access() {
    for options in [loopback(), rxm(), strict("efa"), strict("everything")] {
        let [a, b] = connected(&impatient(options));
        let flood = |pe: &Pe, len: usize| -> Result<()> {
            let source = vec![1; len];
            loop {
                pe.put(1 - pe.me, heap(0), &source)?;
            }
        };
        std::thread::scope(|scope| {
            let calls = [
                scope.spawn(|| flood(&a, 8)),
                scope.spawn(|| flood(&a, LONG)),
                scope.spawn(|| a.net.receive(1, 0, 0, &a).map(drop)),
            ];
            scope.spawn(|| flood(&b, LONG));
            eventually(|| {
                [&a, &b]
                    .iter()
                    .all(|pe| pe.word(LONG - 8).load(SeqCst) != 0)
            });
            a.net.shut();
            a.word(0).store(0, SeqCst);
            for call in calls {
                assert_eq!(
                    call.join().unwrap(),
                    Err(Error::Invalid("the network is closed".into()))
                );
            }
            std::thread::sleep(Duration::from_millis(50));
            b.net.shut();
        });
        assert_eq!(a.word(0).load(SeqCst), 0);
    }
}

/// Open descriptors, threads, mappings, and bytes allocated.
fn resources() -> [usize; 4] {
    let entries = |folder| std::fs::read_dir(folder).unwrap().count();
    let maps = std::fs::read_to_string("/proc/self/maps")
        .unwrap()
        .lines()
        .count();
    // SAFETY: It only reads the allocator's counters.
    let allocated = unsafe { libc::mallinfo2() };
    [
        entries("/proc/self/fd"),
        entries("/proc/self/task"),
        maps,
        allocated.uordblks + allocated.hblkhd,
    ]
}

/// `FARSIDE_TEST_CYCLES` makes it longer.
#[test]
fn a_network_opens_anew_and_leaks_nothing() {
    if !Server::is_this_process() {
        let output = Server::command().arg("--nocapture").output().unwrap();
        print!("{}", String::from_utf8_lossy(&output.stdout));
        return assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    let cycles = std::env::var("FARSIDE_TEST_CYCLES").map_or(30, |text| text.parse().unwrap());
    let mut times = Vec::with_capacity(cycles + 10);
    let mut cycle = |era: usize| {
        let start = std::time::Instant::now();
        let open = |me| {
            Pe::open_with(me, 2, &loopback(), |config| {
                config.secret = SECRET + era as u128
            })
        };
        let pes = [0, 1].map(|me| open(me).unwrap());
        connect(&pes);
        assert_eq!(count(&pes[0], 1), Ok(0));
        pes[1].put(0, heap(0), &[1; 1 << 16]).unwrap();
        pes.iter().for_each(|pe| pe.net.shut());
        times.push(start.elapsed());
    };
    (0..10).for_each(&mut cycle);
    let before = resources();
    (10..10 + cycles).for_each(cycle);
    let after = resources();
    times.sort();
    println!(
        "median cycle of two PEs: {:?}; {before:?}, then {after:?}",
        times[cycles / 2]
    );
    // libfabric 1.17 itself loses 600 bytes for each endpoint and each end of a connection.
    let slack = [0, 2, 8, (32 << 10) + cycles * (3 << 10)];
    assert!((0..4).all(|kind| after[kind] <= before[kind] + slack[kind]));
}
