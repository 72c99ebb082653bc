//! What a network is opened with.

use std::path::PathBuf;
use std::time::Duration;

/// The choices that a user may make. All PEs of a job must make the same ones, except for
/// `library`, `interface` and `congestion`.
#[derive(Clone, Debug)]
pub struct Options {
    /// The libfabric to load, instead of the system's `libfabric.so.1`.
    pub library: Option<PathBuf>,
    /// The provider to use, instead of the best one.
    pub provider: Option<String>,
    /// The name or IP address of the interface to use, such as `lo`.
    pub interface: Option<String>,
    /// The congestion control for TCP. Otherwise it is the system's, but Reno in place of BBR.
    pub congestion: Option<String>,
    /// Whether large transfers use RDMA. Without it, everything travels in packets.
    pub rdma: bool,
    /// The shortest transfer that uses RDMA.
    pub rdma_threshold: usize,
    /// The cap on this PE's buffer memory. It must be at least 1 MiB, and 2 KiB for each PE.
    pub buffer_bytes: usize,
    /// The most memory to register at once where that pins it. Past this, packets are used.
    pub pin_limit: usize,
    /// Asks for `FI_MR_BASIC`, which makes TCP register memory the way hardware does.
    pub basic_registration: bool,
    /// How long the program may leave the network alone before the progress thread steps in.
    /// A pack or a request waits for up to two ticks, or ten after a long spell of polling.
    pub tick: Duration,
    /// How long a peer that we wait for may stay silent. `None` suits a debugger.
    pub silence_limit: Option<Duration>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            library: None,
            provider: None,
            interface: None,
            congestion: None,
            rdma: true,
            rdma_threshold: 32 << 10,
            buffer_bytes: 64 << 20,
            pin_limit: 4 << 30,
            basic_registration: false,
            tick: Duration::from_micros(500),
            silence_limit: Some(Duration::from_secs(7)),
        }
    }
}

/// A range of this PE's symmetric memory.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub start: *mut u8,
    pub len: usize,
    /// If not, peers may only read it.
    pub writable: bool,
}

/// One PE's place in a job.
pub struct Config {
    pub pe: usize,
    pub pes: usize,
    /// Random, and known to the job's members only.
    pub secret: u128,
    /// At most 255. The first is the heap's whole reserved range, none of which is in use until
    /// [`set_heap_len`](crate::Network::set_heap_len). The others have the same lengths on all PEs.
    pub regions: Vec<Region>,
    pub options: Options,
    /// Called after packets were handled, operations completed or a peer failed, on whichever
    /// thread did the work and with no lock held. It should wake the PEs and threads that sleep
    /// elsewhere than in [`sleep`](crate::Network::sleep), and be cheap when there are none.
    /// A put by RDMA lands without this call.
    pub on_activity: Box<dyn Fn() + Send + Sync>,
}
