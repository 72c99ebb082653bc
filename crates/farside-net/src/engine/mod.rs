//! The protocol's state, all behind one lock. Nothing in here waits.

#[cfg(test)]
mod fuzz;
mod inbound;
mod letters;
mod liveness;
mod log;
mod membership;
mod outage;
mod outbound;
mod polling;
mod rdma;
mod serving;
mod tickets;

pub(crate) use letters::{Label, Letter};
pub(crate) use rdma::Pinned;

use crate::active::{Counters, Handler};
use crate::card::Terms;
use crate::memory::Memory;
use crate::ofi::Endpoint;
use crate::os::{Pages, random};
use crate::{Address, Cause, Error, Options, Result};
use farside_proto::flow::{Granting, Limits, Sequencer, Spending};
use farside_proto::wire::Request;
use outbound::{Outgoing, Pack};
use std::collections::{BTreeMap, HashMap, VecDeque};
use tickets::Watch;

/// Owns the operations that the provider still has for a peer that failed.
const NOBODY: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Opened,
    Connected,
    Closing,
    Closed,
}

/// Where the answer to a request for data goes: `count` blocks, `stride` bytes apart.
pub(crate) struct Fetch {
    /// Null once the caller has given up.
    pub to: *mut u8,
    pub stride: isize,
    pub len: u16,
    pub count: u16,
}

/// A message that a peer may fetch from the sender's own buffer.
pub(crate) struct Offer {
    pub pe: usize,
    pub bytes: *const [u8],
    pub pinned: Option<Pinned>,
    /// What `bytes` points to once the sender has taken its buffer back.
    pub copy: Vec<u8>,
}

/// The state of one of our own watches.
pub(crate) enum Watching {
    Waiting,
    Answered,
    /// It stands for a ticket of a lock, and its caller has given up.
    Forsaken {
        pe: usize,
        lock: Address,
    },
}

/// A point in the traffic to one peer. It is reached when all that came before is complete.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    pub requests: u64,
    pub fetches: u64,
    pub transfers: u64,
    /// The peer's incarnation, if a later one counts as having reached the mark.
    pub incarnation: Option<u32>,
}

#[derive(Default)]
pub(crate) struct Peer {
    pub request_pack: Pack,
    /// The request pack changes the peer's memory.
    pub pack_writes: bool,
    /// The position in `requests_out` after the last packet that did.
    writes_until: u64,
    /// The number of fences before the oldest write that may be unfinished.
    writes_fences: u64,
    /// The position in `requests_out` at which we last wanted an answer.
    asked_at: u64,
    reply_pack: Pack,
    /// What the provider has been too busy to take.
    unsent: VecDeque<Outgoing>,
    buffers_held: usize,
    transfers: usize,
    log: log::Log,
    requests_out: Spending,
    pub letters_out: Spending,
    pub fetches: VecDeque<Fetch>,
    fetched: u64,

    order: Sequencer,
    /// The packets that have arrived since our last header, and their cost.
    unconfirmed_packets: usize,
    unconfirmed_cost: u64,
    /// The packet that was missing at the last beat.
    last_gap: Option<u32>,
    outage: Option<Box<outage::Outage>>,
    nonce: u64,
    /// How often the PE has been readmitted.
    pub incarnation: u32,
    requests_in: Granting,
    letters_in: Granting,
    /// Request packets that wait for room for their replies, and how much of each is done.
    backlog: VecDeque<(Vec<u8>, usize)>,

    must_ask: bool,
    must_answer: bool,
    /// Threads that are waiting for this peer.
    pub waiters: usize,
    contacted: bool,
    ever_heard: bool,
    heard_this_beat: bool,
    silent_beats: u32,
    said_goodbye: bool,
    heard_goodbye: bool,
    failure: Option<Cause>,
}

impl Peer {
    pub fn has_unfinished_writes(&self) -> bool {
        self.pack_writes || self.writes_until > self.requests_out.returned()
    }

    /// The mark that the requests for data made so far will reach.
    pub fn fetch_mark(&self) -> u64 {
        self.fetched + self.fetches.len() as u64
    }
}

/// A set of peers that is cheap to add to and to go through.
struct PeerSet {
    members: Vec<usize>,
    is_member: Vec<bool>,
}

impl PeerSet {
    fn new(pes: usize) -> Self {
        Self {
            members: Vec::new(),
            is_member: vec![false; pes],
        }
    }

    #[inline(always)]
    fn insert(&mut self, pe: usize) {
        if !std::mem::replace(&mut self.is_member[pe], true) {
            self.members.push(pe);
        }
    }

    fn remove_at(&mut self, index: usize) -> usize {
        let pe = self.members.swap_remove(index);
        self.is_member[pe] = false;
        pe
    }
}

pub(crate) struct Engine {
    pub peers: Vec<Peer>,
    pub memory: Memory,
    pub counters: Counters,
    /// Something happened that a waiting thread may want to know.
    pub news: bool,
    /// The progress thread sleeps past its ticks, and must be woken for new work.
    pub helper_parked: bool,
    /// The program came back to flush its last pack, so the next one waits for it too.
    pub hold_packs: bool,
    /// The program's last poll found nothing.
    pub was_idle: bool,
    pub phase: Phase,
    pub fences: u64,
    pub limits: Limits,
    pub options: Options,
    me: usize,
    secret: u128,
    pub nonce: u64,

    /// Peers that may have an open request pack.
    packing: PeerSet,
    /// Peers with work that waits for a buffer or for the provider.
    stalled: PeerSet,
    /// Peers that may have unfinished operations of ours.
    unsettled: PeerSet,
    free_buffers: Vec<usize>,
    buffer_owners: Vec<Option<usize>>,
    /// A peer has just failed, with operations in the provider's hands.
    has_orphans: bool,
    unposted_receives: Vec<usize>,
    /// The bytes of replies that overtook other packets.
    early_bytes: usize,

    pub letters: letters::Letters,
    pub offers: BTreeMap<u32, Offer>,
    pub watching: BTreeMap<u32, Watching>,
    pub tickets: tickets::Tickets,
    /// Requests that no caller waits to send, and their destinations.
    deferred: Vec<(usize, Request)>,
    /// The beginnings of long active messages, by source and token.
    active_parts: HashMap<(usize, u32), Vec<u8>>,
    /// Other PEs' watches of our memory.
    parked: Vec<Watch>,
    pub handlers: Vec<Option<Handler>>,
    pub handler_reply: Vec<u8>,
    next_token: u32,
    /// Of the endpoint, and of peers that are not abandoned. The oldest comes first.
    pub failures: Vec<Error>,
    /// A failure of the endpoint itself.
    broken: Option<Error>,

    // The order of these is the order in which they must be dropped.
    pub rdma: rdma::Rdma,
    pub endpoint: Endpoint,
    /// The receive buffers, then the send buffers. Each has the context of its own number.
    buffers: Pages,
}

// SAFETY: libfabric allows calls from any thread if they are serialised, the pointers lead to
// memory that the callers share on purpose, and no `Rc` is ever cloned out of the engine.
unsafe impl Send for Engine {}

impl Engine {
    pub fn new(
        me: usize,
        pes: usize,
        secret: u128,
        memory: Memory,
        options: Options,
    ) -> Result<Self> {
        let mut endpoint = Endpoint::new(&options, pes)?;
        let mut limits = Limits::new(options.buffer_bytes, pes, endpoint.traits.max_packet)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        limits.receive_buffers = limits
            .receive_buffers
            .min(endpoint.traits.receive_queue.max(1));
        let count = limits.receive_buffers + limits.send_buffers;
        let buffers = Pages::new(count * limits.packet)?;
        // SAFETY: The engine drops its buffers after its endpoint.
        unsafe { endpoint.open(count + rdma::TRANSFERS, buffers.start, buffers.len) }?;
        let mut engine = Self {
            peers: std::iter::repeat_with(Peer::default).take(pes).collect(),
            memory,
            counters: Counters::default(),
            news: false,
            helper_parked: false,
            hold_packs: false,
            was_idle: false,
            phase: Phase::Opened,
            fences: 0,
            limits,
            options,
            me,
            secret,
            packing: PeerSet::new(pes),
            stalled: PeerSet::new(pes),
            unsettled: PeerSet::new(pes),
            free_buffers: (limits.receive_buffers..count).rev().collect(),
            buffer_owners: vec![None; count],
            has_orphans: false,
            nonce: random()?,
            unposted_receives: (0..limits.receive_buffers).collect(),
            early_bytes: 0,
            letters: Default::default(),
            offers: BTreeMap::new(),
            watching: BTreeMap::new(),
            parked: Vec::new(),
            handlers: Vec::new(),
            handler_reply: Vec::new(),
            next_token: 0,
            failures: Vec::new(),
            tickets: tickets::Tickets::default(),
            deferred: Vec::new(),
            active_parts: HashMap::new(),
            broken: None,
            rdma: rdma::Rdma::default(),
            endpoint,
            buffers,
        };
        engine.post_receives();
        engine.broken.take().map_or(Ok(engine), Err)
    }

    pub fn terms(&self) -> Terms<'_> {
        Terms {
            pes: self.peers.len(),
            globals: self.memory.globals(),
            provider: &self.endpoint.provider.name,
            limits: self.limits,
            pins: self.endpoint.traits.pins,
        }
    }

    /// Whether traffic with `pe` is possible.
    #[inline(always)]
    pub fn check(&self, pe: usize) -> Result<()> {
        if self.is_well(pe) {
            return Ok(());
        }
        self.diagnose(pe)
    }

    #[inline(always)]
    fn is_well(&self, pe: usize) -> bool {
        let peer = self.peers.get(pe);
        peer.is_some_and(|peer| peer.failure.is_none()) && self.is_running()
    }

    #[cold]
    fn diagnose(&self, pe: usize) -> Result<()> {
        match self.peers.get(pe) {
            None => Err(Error::Invalid(format!(
                "there is no PE {pe} in a job of {}",
                self.peers.len()
            ))),
            Some(Peer {
                failure: Some(cause),
                ..
            }) => Err(Error::Peer {
                pe,
                cause: cause.clone(),
            }),
            Some(_) => self.check_endpoint(),
        }
    }

    pub fn check_endpoint(&self) -> Result<()> {
        match (&self.broken, self.phase) {
            (Some(error), _) => Err(error.clone()),
            (_, Phase::Opened) => Err(Error::Invalid("the network is not connected yet".into())),
            (_, Phase::Closed) => Err(Error::Invalid("the network is closed".into())),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Connected | Phase::Closing) && self.broken.is_none()
    }

    pub fn token(&mut self) -> u32 {
        self.next_token = self.next_token.wrapping_add(1);
        self.next_token
    }

    fn buffer(&self, number: usize) -> *mut u8 {
        self.buffers.start.wrapping_add(number * self.limits.packet)
    }

    /// Whether the progress thread must keep ticking.
    pub fn needs_ticks(&self) -> bool {
        self.needs_polling() || !self.packing.members.is_empty()
    }

    /// Sends all that is packed for `pe`, and gives the mark of every operation so far.
    pub fn mark(&mut self, pe: usize) -> Mark {
        Mark {
            requests: self.confirm_writes(pe),
            fetches: self.peers[pe].fetch_mark(),
            transfers: self.rdma.next_serial,
            incarnation: Some(self.peers[pe].incarnation),
        }
    }

    pub fn has_reached(&self, pe: usize, mark: Mark) -> bool {
        let peer = &self.peers[pe];
        mark.incarnation
            .is_some_and(|then| then != peer.incarnation)
            || peer.requests_out.returned() >= mark.requests
                && peer.fetched >= mark.fetches
                && (peer.transfers == 0 || !self.rdma.has_earlier(pe, mark.transfers))
    }

    /// The peers with unfinished operations.
    #[inline(always)]
    pub fn unsettled_peers(&mut self) -> &[usize] {
        for index in (0..self.unsettled.members.len()).rev() {
            let pe = self.unsettled.members[index];
            let peer = &self.peers[pe];
            let active = peer.request_pack.is_open() || peer.transfers > 0;
            let unanswered = peer.has_unfinished_writes() || !peer.fetches.is_empty();
            if !(active || unanswered || peer.failure.is_some()) || self.is_abandoned(pe) {
                self.unsettled.remove_at(index);
            }
        }
        &self.unsettled.members
    }

    pub fn counters(&self) -> Counters {
        let due = self.parked.iter().filter(|watch| watch.is_due()).count();
        Counters {
            pending: (self.rdma.in_flight() + due) as u64,
            ..self.counters
        }
    }

    /// Ends all traffic at once.
    pub fn shut(&mut self) {
        for pe in 0..self.peers.len() {
            self.drop_traffic(pe);
        }
        self.phase = Phase::Closed;
        self.news = true;
        self.endpoint.stop();
        self.offers.clear();
        self.rdma = rdma::Rdma::default();
        self.endpoint.close();
        self.buffers.unmap();
        self.letters = Default::default();
        self.parked.clear();
        self.deferred.clear();
        self.active_parts.clear();
    }
}
