//! The protocol's state, all behind one lock. Nothing in here waits.

#[cfg(test)]
mod fuzz;
mod inbound;
mod liveness;
mod log;
mod membership;
mod outage;
mod outbound;
mod rdma;
mod tickets;

pub(crate) use inbound::Letter;
pub(crate) use rdma::Pinned;

use crate::active::{Counters, Handler};
use crate::card::Terms;
use crate::memory::Memory;
use crate::ofi::{Completion, Endpoint, Posted};
use crate::os::{Pages, random};
use crate::{Address, Cause, Error, Options, Result};
use farside_proto::flow::{Granting, Limits, Sequencer, Spending};
use farside_proto::wire::Request;
use inbound::Watch;
use outbound::{Outgoing, Pack};
use std::collections::{BTreeMap, HashMap, VecDeque};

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
    completions: Vec<Completion>,
    /// The bytes of replies that overtook other packets.
    early_bytes: usize,

    /// By channel, source, tag and order of arrival.
    pub letters: BTreeMap<(u64, usize, u64, u64), Letter>,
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
    letters_arrived: u64,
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
        let mut endpoint = Endpoint::open(&options, pes)?;
        let mut limits = Limits::new(options.buffer_bytes, pes, endpoint.traits.max_packet)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        limits.receive_buffers = limits
            .receive_buffers
            .min(endpoint.traits.receive_queue.max(1));
        let count = limits.receive_buffers + limits.send_buffers;
        let buffers = Pages::new(count * limits.packet)?;
        // SAFETY: The engine drops its buffers after its endpoint.
        unsafe { endpoint.prepare(count + rdma::TRANSFERS, buffers.start, buffers.len) }?;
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
            completions: Vec::new(),
            early_bytes: 0,
            letters: BTreeMap::new(),
            offers: BTreeMap::new(),
            watching: BTreeMap::new(),
            parked: Vec::new(),
            handlers: Vec::new(),
            handler_reply: Vec::new(),
            next_token: 0,
            letters_arrived: 0,
            failures: Vec::new(),
            tickets: tickets::Tickets::default(),
            deferred: Vec::new(),
            active_parts: HashMap::new(),
            broken: None,
            rdma: rdma::Rdma::default(),
            endpoint,
            buffers,
        };
        engine.post_receives()?;
        Ok(engine)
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
        let is_well = self
            .peers
            .get(pe)
            .is_some_and(|peer| peer.failure.is_none());
        if is_well && self.is_running() {
            return Ok(());
        }
        self.diagnose(pe)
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

    /// Handles what has arrived or completed, and retries what was stalled.
    pub fn poll(&mut self) {
        if !self.is_running() {
            return;
        }
        let mut outcome = self.post_receives();
        outcome = outcome.and(self.take_completions().map(drop));
        if !self.parked.is_empty() {
            self.answer_watches();
        }
        if !self.deferred.is_empty() {
            self.send_deferred();
        }
        for index in (0..self.stalled.members.len()).rev() {
            let pe = self.stalled.remove_at(index);
            self.attend(pe);
        }
        if self.lacks_receives() {
            outcome = outcome.and(self.post_receives());
        }
        if self.has_orphans {
            outcome = outcome.and(self.recall_orphans());
        }
        if let Err(error) = outcome {
            self.failures.push(error.clone());
            self.broken = Some(error);
            self.news = true;
        }
    }

    /// Returns how many there were.
    #[inline(always)]
    fn take_completions(&mut self) -> Result<usize> {
        let mut completions = std::mem::take(&mut self.completions);
        let count = self.endpoint.poll(&mut completions);
        for completion in completions.drain(..) {
            self.complete(completion);
        }
        self.completions = completions;
        count
    }

    fn complete(&mut self, Completion { context, outcome }: Completion) {
        self.news = true;
        if context < self.limits.receive_buffers {
            match outcome {
                Ok(len) => {
                    let len = len.min(self.limits.packet);
                    // SAFETY: The provider has given the buffer back, and it is not posted
                    // again before this call returns.
                    self.receive(unsafe { std::slice::from_raw_parts(self.buffer(context), len) });
                }
                // This names no sender. If it was a peer, a gap in its numbers will.
                Err(_) => self.counters.rejected += 1,
            }
            self.unposted_receives.push(context);
            return;
        }
        let (pe, outgoing) = match context.checked_sub(self.buffer_owners.len()) {
            None => (
                self.buffer_owners[context],
                Outgoing::Packet {
                    buffer: context,
                    len: 0,
                },
            ),
            Some(number) => (self.rdma.peer_of(number), Outgoing::Transfer(number)),
        };
        match (pe, outcome) {
            (None, _) => {}
            (Some(NOBODY), _) => self.discard(outgoing),
            (Some(pe), Err(code)) => self.lose(pe, outgoing, self.endpoint.describe(code)),
            (Some(pe), Ok(_)) => {
                if matches!(outgoing, Outgoing::Transfer(_)) {
                    self.peers[pe].hear();
                }
                self.discard(outgoing);
            }
        }
    }

    /// A few buffers can wait for the next poll, when the program has acted on what they held.
    fn lacks_receives(&self) -> bool {
        self.unposted_receives.len() > self.limits.receive_buffers / 16
    }

    #[inline(always)]
    fn post_receives(&mut self) -> Result<()> {
        while let Some(&number) = self.unposted_receives.last() {
            let start = self.buffer(number);
            // SAFETY: The buffer is left alone until its completion.
            match unsafe { self.endpoint.receive(number, start, self.limits.packet) } {
                Posted::Busy => break,
                Posted::Failed(cause) => {
                    return Err(Error::System {
                        call: "fi_recv",
                        cause,
                    });
                }
                Posted::Started | Posted::Copied => self.unposted_receives.pop(),
            };
        }
        Ok(())
    }

    /// Whether there is work that no event will announce.
    pub fn needs_polling(&self) -> bool {
        self.endpoint.wait_fd().is_none()
            || self.lacks_receives()
            || !self.deferred.is_empty()
            || !(self.stalled.members.is_empty() && self.parked.is_empty())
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
        self.letters.clear();
        self.parked.clear();
        self.deferred.clear();
        self.active_parts.clear();
    }
}
