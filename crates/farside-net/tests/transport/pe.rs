//! A PE with a heap, globals and a wait loop, for the tests and the benchmark.

use farside_net::*;
use rustix::mm::{self, MapFlags, ProtFlags};
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

pub const SECRET: u128 = 0x0123_4567_89ab_cdef_fedc_ba98_7654_3210;
pub const HEAP_LEN: usize = 64 << 20;
pub const GLOBALS: u8 = 1;
pub const CONSTANTS: u8 = 2;
/// No wait may take longer.
pub const PATIENCE: Duration = Duration::from_secs(60);
const BARRIER_CHANNEL: u64 = u64::MAX;

static CONSTANT_BYTES: [u8; 1 << 17] = [7; 1 << 17];

pub fn heap(offset: usize) -> Address {
    Address {
        region: HEAP,
        offset: offset as u64,
    }
}

/// The default options on loopback. `FARSIDE_TEST_LIBFABRIC` names another libfabric.
pub fn loopback() -> Options {
    Options {
        library: std::env::var_os("FARSIDE_TEST_LIBFABRIC").map(Into::into),
        interface: Some("lo".into()),
        ..Options::default()
    }
}

pub struct Mapping(pub Region);

// SAFETY: It is plain memory.
unsafe impl Send for Mapping {}
// SAFETY: As above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(len: usize) -> Self {
        let (access, flags) = (
            ProtFlags::READ | ProtFlags::WRITE,
            MapFlags::SHARED | MapFlags::NORESERVE,
        );
        // SAFETY: The kernel chooses an unused address.
        let start = unsafe { mm::mmap_anonymous(std::ptr::null_mut(), len, access, flags) };
        Self(Region {
            start: start.unwrap().cast(),
            len,
            writable: true,
        })
    }

    pub fn bytes(&self, offset: usize, len: usize) -> *mut [u8] {
        assert!(offset + len <= self.0.len);
        std::ptr::slice_from_raw_parts_mut(self.0.start.wrapping_add(offset), len)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: The mapping is ours.
        unsafe { mm::munmap(self.0.start.cast(), self.0.len) }.unwrap();
    }
}

pub struct Pe {
    pub net: Network,
    pub me: usize,
    pub pes: usize,
    pub heap: Mapping,
    pub globals: Mapping,
    pub hook_calls: Arc<AtomicU64>,
    /// The turns without activity before a wait sleeps.
    pub spins: u32,
}

impl Pe {
    pub fn open(me: usize, pes: usize, options: &Options) -> Self {
        Self::open_with(me, pes, options, |_| ()).unwrap()
    }

    pub fn open_with(
        me: usize,
        pes: usize,
        options: &Options,
        change: impl FnOnce(&mut Config),
    ) -> Result<Self> {
        let (heap, globals) = (Mapping::new(64 << 30), Mapping::new(2 << 30));
        let constants = Region {
            start: CONSTANT_BYTES.as_ptr().cast_mut(),
            len: CONSTANT_BYTES.len(),
            writable: false,
        };
        let hook_calls = Arc::new(AtomicU64::new(0));
        let calls = hook_calls.clone();
        let mut config = Config {
            pe: me,
            pes,
            secret: SECRET,
            regions: vec![heap.0, globals.0, constants],
            options: options.clone(),
            on_activity: Box::new(move || _ = calls.fetch_add(1, SeqCst)),
        };
        change(&mut config);
        // SAFETY: The network is dropped before the mappings.
        let net = unsafe { Network::open(config) }?;
        net.set_heap_len(HEAP_LEN)?;
        Ok(Self {
            net,
            me,
            pes,
            heap,
            globals,
            hook_calls,
            spins: 20,
        })
    }

    /// Connects to the other PE of two, which is a process at the far end of these pipes.
    #[allow(dead_code, reason = "the benchmark uses it")]
    pub fn connect_through(&self, input: impl Read, output: impl Write) {
        let other = self.swap_cards(&[self.net.card()], input, output).remove(0);
        let mut cards = [self.net.card(), &other];
        cards.rotate_left(self.me);
        self.net.connect(&cards).unwrap();
    }

    /// Gives cards to the process at the far end of these pipes, and gets its own.
    pub fn swap_cards(
        &self,
        cards: &[&[u8]],
        input: impl Read,
        mut output: impl Write,
    ) -> Vec<Vec<u8>> {
        let spell = |card: &&[u8]| {
            card.iter()
                .map(|byte| format!("{byte} "))
                .collect::<String>()
        };
        writeln!(
            output,
            "\ncards {}",
            cards.iter().map(spell).collect::<Vec<_>>().join(",")
        )
        .unwrap();
        output.flush().unwrap();
        let mut lines = BufReader::new(input).lines().map(Result::unwrap);
        let line = lines.find(|line| line.starts_with("cards ")).unwrap();
        let read = |card: &str| {
            card.split_whitespace()
                .map(|byte| byte.parse().unwrap())
                .collect()
        };
        line["cards ".len()..].split(',').map(read).collect()
    }

    /// Where this PE listens on TCP. Its card ends with a `sockaddr_in`.
    pub fn port(&self) -> u16 {
        let address = self.net.card().last_chunk::<16>().unwrap();
        assert_eq!(address[4..8], [127, 0, 0, 1]);
        u16::from_be_bytes([address[2], address[3]])
    }

    pub fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: The heap lives as long as the PE, and callers pass aligned offsets.
        unsafe { AtomicU64::from_ptr(self.heap.bytes(offset, 8).cast()) }
    }

    #[inline(always)]
    pub fn put(&self, pe: usize, at: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: The buffer is free on return.
        unsafe { self.net.put(pe, at, bytes, self) }
    }

    pub fn get_word(&self, pe: usize, at: Address) -> Result<u64> {
        let mut bytes = [0; 8];
        // SAFETY: A short buffer is free on return.
        unsafe { self.net.get(pe, at, &mut bytes[..], self) }?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub fn until(&self, mut done: impl FnMut() -> bool) {
        self.wait(self.me, &mut done).unwrap();
    }

    pub fn barrier(&self) {
        self.net.quiet(self).unwrap();
        let mut distance = 1;
        while distance < self.pes {
            let (to, from) = (
                (self.me + distance) % self.pes,
                (self.me + self.pes - distance) % self.pes,
            );
            // SAFETY: There are no bytes.
            let sending =
                unsafe { self.net.start_send(to, BARRIER_CHANNEL, 0, &[][..], self) }.unwrap();
            self.net.receive(from, BARRIER_CHANNEL, 0, self).unwrap();
            sending.finish(self).unwrap();
            distance *= 2;
        }
    }
}

impl Wait for Pe {
    /// So that each job has both kinds of waits.
    fn may_spin(&self) -> bool {
        self.me % 2 == 1
    }

    /// Its sleeps are endless in effect, so that a lost wake-up fails the test.
    fn wait(&self, pe: usize, done: &mut dyn FnMut() -> bool) -> Result<(), Interrupted> {
        let (start, mut last, mut idle) = (Instant::now(), None, 0);
        loop {
            let seen = self.net.progress();
            if done() {
                return Ok(());
            }
            idle = if last.replace(seen) == Some(seen) {
                idle + 1
            } else {
                0
            };
            if idle >= self.spins {
                self.net.sleep(seen, PATIENCE);
                assert!(
                    start.elapsed() < PATIENCE,
                    "PE {} hangs waiting for PE {pe}",
                    self.me
                );
            }
        }
    }
}
