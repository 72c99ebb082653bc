//! Absent programs, bad input, strangers and dead peers.

use crate::pe::{CONSTANTS, HEAP_LEN, PATIENCE, Pe, SECRET, heap, loopback};
use crate::{connect, connected, strict};
use farside_net::Width::Eight;
use farside_net::*;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

const LIMIT: Duration = Duration::from_secs(3);

pub fn impatient(options: Options) -> Options {
    Options {
        silence_limit: Some(LIMIT),
        ..options
    }
}

/// Waits without calling the network.
pub fn eventually(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub struct GiveUp;

impl Wait for GiveUp {
    fn wait(&self, _: usize, _: &mut dyn FnMut() -> bool) -> Result<(), Interrupted> {
        Err(Interrupted)
    }
}

#[test]
fn puts_arrive_though_neither_program_calls_the_network_again() {
    // With no beats to speak of, only the ticks can send a pack.
    let silence_limit = Some(100 * PATIENCE);
    for options in [loopback(), strict("efa")] {
        let [a, b] = connected(&Options {
            silence_limit,
            ..options
        });
        for round in 1..=5u64 {
            (0..3).for_each(|word| a.put(1, heap(8 * word), &round.to_le_bytes()).unwrap());
            eventually(|| b.word(16).load(SeqCst) == round);
            if round % 2 == 0 {
                a.net.quiet(&a).unwrap();
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        eventually(|| b.hook_calls.load(SeqCst) >= 5);
    }
}

#[test]
fn counters_balance_at_rest_and_show_the_path_taken() {
    let little = Options {
        pin_limit: 5 << 20,
        ..strict("verbs;ofi_rxm")
    };
    let none = Options {
        rdma: false,
        ..loopback()
    };
    for (options, by_rdma) in [(loopback(), 8 << 20), (little, 4 << 20), (none, 0)] {
        let [a, b] = connected(&options);
        a.put(1, heap(0), &vec![1; 8 << 20]).unwrap();
        a.net.quiet(&a).unwrap();
        let (a, b) = (a.net.counters(), b.net.counters());
        assert_eq!(
            (a.sent + b.sent, a.pending + b.pending),
            (a.handled + b.handled, 0)
        );
        assert_eq!(a.rdma_bytes, by_rdma);
    }
}

#[test]
fn an_idle_network_lets_a_thread_sleep() {
    let [a, _b] = connected(&Options {
        silence_limit: Some(100 * PATIENCE),
        ..loopback()
    });
    a.get_word(1, heap(0)).unwrap();
    let (start, mut sleeps) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_millis(200) {
        a.net.sleep(a.net.progress(), Duration::from_millis(50));
        sleeps += 1;
    }
    assert!(sleeps < 20, "{sleeps} sleeps ended early");
}

#[test]
fn bad_arguments_are_refused_and_harm_nothing() {
    let [a, b] = connected(&loopback());
    let says = |result: Result<()>, words: &str| {
        let text = result.unwrap_err().to_string();
        assert!(text.contains(words), "{text}");
    };
    says(a.put(2, heap(0), &[1]), "no PE 2");
    says(
        a.put(1, heap(HEAP_LEN - 1), &[1, 2]),
        "outside symmetric memory",
    );
    says(
        a.put(1, heap(usize::MAX), &[1; 1 << 16]),
        "outside symmetric memory",
    );
    says(
        a.put(
            1,
            Address {
                region: 9,
                offset: 0,
            },
            &[1],
        ),
        "outside symmetric memory",
    );
    says(
        a.put(
            1,
            Address {
                region: CONSTANTS,
                offset: 0,
            },
            &[1],
        ),
        "read-only",
    );
    says(
        a.net.atomic(1, heap(4), Eight, Atomic::Add(1), &a),
        "not aligned",
    );
    says(
        a.net
            .send_active(1, 0, &vec![0; MAX_ACTIVE_PAYLOAD + 1], &a),
        "does not fit",
    );
    let shape = Strided {
        len: 1,
        count: 3,
        local_stride: 0,
        remote_stride: isize::MIN,
    };
    // SAFETY: Every block is that one byte.
    says(
        unsafe { a.net.put_strided(1, heap(0), &0, shape, &a) },
        "outside symmetric memory",
    );
    assert_eq!(a.get_word(1, heap(0)), Ok(0));
    assert_eq!((a.net.failure(), b.net.failure()), (None, None));
}

#[test]
fn the_target_checks_requests_too() {
    let [a, b, c] = connected(&loopback());
    b.net.set_heap_len(8).unwrap();
    a.put(1, heap(8), &[1]).unwrap();
    a.net.send_active(2, 3, &[], &a).unwrap();
    for (pe, words) in [(&b, "outside symmetric memory"), (&c, "handler 3")] {
        eventually(|| pe.net.failure().is_some());
        let text = pe.net.failure().unwrap().to_string();
        assert!(
            text.starts_with("PE 0 sent something invalid") && text.contains(words),
            "{text}"
        );
    }
    assert_eq!(b.word(8).load(SeqCst), 0);
}

#[test]
fn an_interrupted_get_leaves_its_buffer_alone() {
    let pes = [0, 1].map(|me| Pe::open(me, 2, &loopback()));
    let ([a, b], cards) = (&pes, pes.each_ref().map(|pe| pe.net.card()));
    a.net.connect(&cards).unwrap();
    b.word(0).store(5, SeqCst);
    let mut target = [9; 8];
    // SAFETY: A short buffer is free on return.
    let outcome = unsafe { a.net.get(1, heap(0), &mut target[..], &GiveUp) };
    assert_eq!(outcome, Err(Error::Interrupted));
    b.net.connect(&cards).unwrap();
    assert_eq!(a.get_word(1, heap(0)), Ok(5));
    assert_eq!(std::hint::black_box(target), [9; 8]);
}

#[test]
fn start_up_failures_name_their_cause() {
    for (options, words) in [
        (
            Options {
                library: Some("/no/such/libfabric.so".into()),
                ..loopback()
            },
            "cannot load libfabric (/no/such",
        ),
        (
            Options {
                library: Some("libc.so.6".into()),
                ..loopback()
            },
            "no function \"fi_version\"",
        ),
        (
            Options {
                provider: Some("pigeon".into()),
                ..loopback()
            },
            "no usable provider named \"pigeon\" on \"lo\"",
        ),
        (
            Options {
                interface: Some("nowhere0".into()),
                ..loopback()
            },
            " on lo",
        ),
        (
            Options {
                buffer_bytes: 1000,
                ..loopback()
            },
            "need 1048576 bytes",
        ),
    ] {
        let text = Pe::open_with(0, 2, &options, |_| ())
            .err()
            .unwrap()
            .to_string();
        assert!(text.contains(words), "{text}");
    }
    let by_address = survey(&Options {
        interface: Some("127.0.0.1".into()),
        ..loopback()
    })
    .unwrap();
    let expected = if by_address.version == "1.17" {
        "net"
    } else {
        "tcp"
    };
    assert_eq!(
        (
            &*by_address.providers[0].name,
            &*by_address.providers[0].interface
        ),
        (expected, "lo")
    );
}

#[test]
fn mismatched_cards_are_explained() {
    let other = |change: fn(&mut Config)| {
        Pe::open_with(1, 2, &loopback(), change)
            .unwrap()
            .net
            .card()
            .to_vec()
    };
    for (card, words) in [
        (
            other(|config| config.regions[1].len -= 8),
            "different executable",
        ),
        (
            other(|config| config.options.buffer_bytes = 1 << 20),
            "settings differ",
        ),
        (other(|config| config.pe = 0), "wrong place"),
        (
            other(|config| config.options = strict("psm3")),
            "different libfabric provider",
        ),
        (other(|_| ())[..9].to_vec(), "cut short"),
        (vec![0], "different version"),
    ] {
        let pe = Pe::open(0, 2, &loopback());
        let text = pe
            .net
            .connect(&[pe.net.card(), &card])
            .unwrap_err()
            .to_string();
        assert!(text.starts_with("PE 1 ") && text.contains(words), "{text}");
    }
}

#[test]
fn a_stray_connection_disturbs_nothing() {
    let [a, b] = connected(&loopback());
    let port = b.port();
    let noise: Vec<u8> = (0..5000u32)
        .map(|i| (i.wrapping_mul(2_654_435_761) >> 13) as u8)
        .collect();
    let mut strays = Vec::new();
    for rubbish in [
        &b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"[..],
        &[],
        &[0; 4096],
        &[0xFF; 4096],
        &noise,
        &[3],
    ] {
        for stays in [false, true] {
            let mut stray = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
            stray.write_all(rubbish).unwrap();
            strays.extend(stays.then_some(stray));
            let count = b.word(0).load(SeqCst);
            assert_eq!(
                a.net.fetch_atomic(1, heap(0), Eight, Atomic::Add(1), &a),
                Ok(count)
            );
        }
    }
    assert_eq!((b.word(0).load(SeqCst), b.net.failure()), (12, None));
}

#[test]
fn a_wrong_secret_reaches_nothing() {
    let options = impatient(loopback());
    let stranger = Pe::open_with(0, 2, &options, |config| config.secret = SECRET ^ 1).unwrap();
    let pes = [stranger, Pe::open(1, 2, &options)];
    connect(&pes);
    let [stranger, member] = &pes;
    stranger.put(1, heap(0), &[1]).unwrap();
    assert_eq!(
        stranger.put(1, heap(0), &[1; 1 << 16]),
        Err(Error::Peer {
            pe: 1,
            cause: Cause::Unreachable(LIMIT)
        })
    );
    assert_eq!(
        (member.word(0).load(SeqCst), member.net.failure()),
        (0, None)
    );
    assert!(member.net.counters().rejected > 0);
}

#[test]
fn a_packet_that_never_gets_through_is_an_error_and_nothing_overtakes_it() {
    let [a, b] = connected(&impatient(strict("censor")));
    for word in 0..20 {
        a.put(1, heap(8 * word), &vec![1; if word == 5 { 77 } else { 1 }])
            .unwrap();
        a.net.flush();
    }
    assert!(matches!(a.net.quiet(&a), Err(Error::Peer { pe: 1, .. })));
    eventually(|| b.net.failure().is_some());
    assert_eq!(
        b.net.failure(),
        Some(Error::Peer {
            pe: 0,
            cause: Cause::LostPacket
        })
    );
    assert!((0..20).all(|word| b.word(8 * word).load(SeqCst) == u64::from(word < 5)));
}

/// PE 1 in another process, which does nothing but serve.
pub struct Server(Child);

impl Server {
    const VARIABLE: &str = "FARSIDE_TEST_SERVER";

    pub fn is_this_process() -> bool {
        std::env::var_os(Self::VARIABLE).is_some()
    }

    /// Runs the calling test again.
    pub fn command() -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--exact", std::thread::current().name().unwrap()])
            .env(Self::VARIABLE, "1");
        command
    }

    /// Also gives the other PEs. In the server's process, this call never returns.
    pub fn start_among<const N: usize>(options: &Options) -> ([Pe; N], Self) {
        if Self::is_this_process() {
            let pe = Pe::open(1, N + 1, options);
            let mut cards = pe.swap_cards(&[pe.net.card()], std::io::stdin(), std::io::stdout());
            cards.insert(1, pe.net.card().to_vec());
            pe.net.connect(&cards).unwrap();
            std::thread::sleep(PATIENCE);
            std::process::exit(1);
        }
        let mut server = Self(
            Self::command()
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let pes: [Pe; N] =
            std::array::from_fn(|index| Pe::open(index + index.min(1), N + 1, options));
        let mut cards: Vec<_> = pes.iter().map(|pe| pe.net.card()).collect();
        let (input, output) = (
            server.0.stdout.as_mut().unwrap(),
            server.0.stdin.as_mut().unwrap(),
        );
        let servers = pes[0].swap_cards(&cards, input, output);
        cards.insert(1, &servers[0]);
        pes.iter().for_each(|pe| pe.net.connect(&cards).unwrap());
        pes[0].put(1, heap(0), &vec![1; 1 << 20]).unwrap();
        assert_eq!(pes[0].get_word(1, heap(0)), Ok(u64::from_le_bytes([1; 8])));
        (pes, server)
    }

    /// After a stop, waits until all threads have stopped.
    pub fn signal(&self, signal: Signal) {
        let pid = Pid::from_child(&self.0);
        kill_process(pid, signal).unwrap();
        if signal == Signal::STOP {
            waitpid(Some(pid), WaitOptions::UNTRACED).unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_killed_peer_is_named_long_before_the_silence_limit() {
    let silence_limit = Duration::from_secs(16);
    let ([pe], server) = Server::start_among(&Options {
        silence_limit: Some(silence_limit),
        ..loopback()
    });
    server.signal(Signal::STOP);
    // SAFETY: The heap outlives the network.
    unsafe { pe.net.put_nbi(1, heap(0), pe.heap.bytes(0, 1 << 20), &pe) }.unwrap();
    let start = Instant::now();
    drop(server);
    let error = pe.put(1, heap(0), &[2; 1 << 20]).unwrap_err();
    assert!(matches!(error, Error::Peer { pe: 1, .. }), "{error}");
    assert!(start.elapsed() < silence_limit / 2);
    assert_eq!(pe.net.failure(), Some(error.clone()));
    assert_eq!(pe.get_word(1, heap(0)), Err(error.clone()));
    assert_eq!(pe.net.close(&pe), Err(error));
}

#[test]
fn a_busy_peer_lives_and_a_stopped_one_is_named() {
    let ([pe], server) = Server::start_among(&impatient(loopback()));
    let (received, waited) = std::thread::scope(|scope| {
        let receiver = scope.spawn(|| pe.net.receive(1, 0, 0, &pe));
        std::thread::sleep(2 * LIMIT);
        let waited = !receiver.is_finished();
        server.signal(Signal::STOP);
        (receiver.join().unwrap(), waited)
    });
    assert!(waited);
    assert_eq!(
        received,
        Err(Error::Peer {
            pe: 1,
            cause: Cause::Silent(LIMIT)
        })
    );
}
