//! Active messages between nodes.
//!
//! The network packs them, and runs its own handlers wherever it makes progress. Those only add to
//! a queue for each peer, from which the program's handlers run later. Credit bounds the queues, and
//! works like the room in a ring: a request is handled only while there is credit for its reply.

use super::post::{self, Post, Turn};
use super::record::{Message, Queue};
use super::{Answer, Reply, Until};
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::link::{self, Impatient, Link};
use crate::wait::Blocker;
use farside_net::Network;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

/// The credit of all peers together, in each class.
const BUDGET: u64 = 8 << 20;
const LARGEST_WINDOW: u64 = 256 << 10;

const REQUESTS: usize = 0;
const REPLIES: usize = 1;
/// The network's handlers for the pieces of each class, and for their credit.
const PIECES: [u8; 2] = [8, 9];
const CREDIT: [u8; 2] = [10, 11];

/// That of the newest network.
static NEWEST: Mutex<Option<Arc<Afar>>> = Mutex::new(None);

#[derive(Default)]
struct Outgoing {
    /// Bytes accepted.
    spent: u64,
    /// What `spent` was after the last ping.
    pinged: u64,
    /// What the network had no room for.
    queue: Queue,
}

#[derive(Default)]
struct Incoming {
    queue: Queue,
    handled: u64,
    reported: u64,
}

#[derive(Default)]
struct Stream {
    outgoing: Mutex<Outgoing>,
    /// Bytes that the peer has handled.
    returned: AtomicU64,
    /// Filled by the network, which may hold its lock meanwhile.
    arrived: Mutex<Queue>,
    /// Used only by the thread that runs handlers.
    incoming: Mutex<Incoming>,
}

#[derive(Default)]
struct Peer {
    streams: [Stream; 2],
    is_listed: AtomicBool,
}

pub(super) struct Afar {
    pes: usize,
    window: u64,
    peers: OnceLock<Box<[Peer]>>,
    /// The peers that need attention.
    listed: Mutex<Vec<u32>>,
    has_work: AtomicBool,
    /// A newer network has come, on which these streams' bytes would make no sense.
    is_replaced: AtomicBool,
    /// How many streams have a queue of outgoing bytes.
    queues: AtomicU64,
    /// The network's messages sent and received, for the search for deadlocks.
    traffic: [AtomicU64; 2],
}

/// Makes a new network take active messages, whether or not this PE has handlers yet.
pub(crate) fn attach(network: &Network, pes: u32) {
    let afar = Arc::new(Afar {
        pes: pes as usize,
        window: (BUDGET / u64::from(pes)).min(LARGEST_WINDOW),
        peers: OnceLock::new(),
        listed: Mutex::default(),
        has_work: AtomicBool::new(false),
        is_replaced: AtomicBool::new(false),
        queues: AtomicU64::new(0),
        traffic: Default::default(),
    });
    for class in [REQUESTS, REPLIES] {
        let (for_pieces, for_credit) = (afar.clone(), afar.clone());
        network.register(PIECES[class], move |delivery| {
            for_pieces.receive(delivery.source, class, |stream| {
                locked(&stream.arrived).push_piece(delivery.payload);
            });
        });
        network.register(CREDIT[class], move |delivery| {
            let handled = delivery.payload.try_into().map_or(0, u64::from_le_bytes);
            for_credit.receive(delivery.source, class, |stream| {
                stream.returned.fetch_max(handled, Release);
            });
        });
    }
    let previous = locked(&NEWEST).replace(afar);
    previous.inspect(|previous| previous.abandon());
}

pub(super) fn newest() -> Option<Arc<Afar>> {
    link::current().and_then(|_| locked(&NEWEST).clone())
}

/// The network's messages that this PE has sent and received for active messages.
pub(crate) fn traffic() -> [u64; 2] {
    newest().map_or([0; 2], |afar| {
        afar.traffic.each_ref().map(|count| count.load(Acquire))
    })
}

struct ReplyStream<'a> {
    afar: &'a Afar,
    post: &'a Post,
    pe: u32,
    has_sent: &'a mut bool,
}

impl Reply for ReplyStream<'_> {
    fn send(&mut self, message: &Message) -> Result<()> {
        let Self { afar, post, pe, .. } = *self;
        *self.has_sent = true;
        afar.accept(
            pe,
            REPLIES,
            &mut locked(&afar.stream(pe, REPLIES).outgoing),
            message,
        )?;
        afar.await_flush(post, pe, REPLIES)
    }
}

impl Afar {
    /// Once its network is shut and its post suspended. The rest is kept with that post.
    fn abandon(&self) {
        self.is_replaced.store(true, Release);
        let peers = self.peers.get().into_iter().flatten();
        for stream in peers.flat_map(|peer| &peer.streams) {
            locked(&stream.outgoing).queue = Queue::default();
            *locked(&stream.arrived) = Queue::default();
            locked(&stream.incoming).queue = Queue::default();
        }
    }

    /// A thread that has stalled through a repair must not take the new link for this one's.
    #[inline]
    fn link(&self) -> Result<&'static Link> {
        let link = link::required()?;
        match self.is_replaced.load(Acquire) {
            true => Err(Error::Crashed.into()),
            false => Ok(link),
        }
    }

    #[inline]
    fn peer(&self, pe: u32) -> &Peer {
        let all = || (0..self.pes).map(|_| Peer::default()).collect();
        &self.peers.get_or_init(all)[pe as usize]
    }

    #[inline]
    fn stream(&self, pe: u32, class: usize) -> &Stream {
        &self.peer(pe).streams[class]
    }

    #[inline]
    fn receive(&self, source: usize, class: usize, take: impl FnOnce(&Stream)) {
        take(self.stream(source as u32, class));
        self.list(source as u32);
        // The network's lock makes this the only writer.
        self.traffic[1].store(self.traffic[1].load(Relaxed) + 1, Release);
    }

    #[inline]
    fn list(&self, pe: u32) {
        if !self.peer(pe).is_listed.swap(true, SeqCst) {
            locked(&self.listed).push(pe);
            self.has_work.store(true, SeqCst);
            post::wake();
        }
    }

    #[inline(always)]
    pub fn has_work(&self) -> bool {
        self.has_work.load(Relaxed)
    }

    pub fn has_queued(&self) -> bool {
        self.queues.load(Relaxed) != 0
    }

    /// Gives the network one message, unless it has no room.
    #[inline]
    fn transmit(&self, link: &Link, pe: u32, handler: u8, bytes: &[u8]) -> Result<bool> {
        match link
            .network
            .send_active(pe as usize, handler, bytes, &Impatient)
        {
            Ok(()) => {
                self.traffic[0].fetch_add(1, Release);
                Ok(true)
            }
            Err(farside_net::Error::Interrupted) => Ok(false),
            // The wait loop learns of it too, and knows whether it is a crash or the job's end.
            Err(farside_net::Error::Peer { .. }) => Ok(true),
            Err(error) => Err(link.explain(error)),
        }
    }

    #[inline]
    fn pump(&self, pe: u32, class: usize, queue: &mut Queue) -> Result<()> {
        let link = self.link()?;
        while !queue.is_empty() {
            let piece = queue.piece(link.network.max_active_len() & !15);
            if !self.transmit(link, pe, PIECES[class], piece)? {
                break;
            }
            queue.take(piece.len());
        }
        Ok(())
    }

    #[inline]
    fn accept(
        &self,
        pe: u32,
        class: usize,
        outgoing: &mut Outgoing,
        message: &Message,
    ) -> Result<()> {
        let had_queue = !outgoing.queue.is_empty();
        outgoing.spent += message.head().record_len() as u64;
        outgoing.queue.compact();
        outgoing.queue.push(message);
        if !had_queue {
            let pumped = self.pump(pe, class, &mut outgoing.queue);
            if !outgoing.queue.is_empty() {
                self.queues.fetch_add(1, Relaxed);
                self.list(pe);
            }
            pumped?;
        }
        Ok(())
    }

    /// Returns whether nothing is left in the stream's queue.
    fn flush(&self, pe: u32, class: usize) -> Result<bool> {
        let queue = &mut locked(&self.stream(pe, class).outgoing).queue;
        if !queue.is_empty() {
            self.pump(pe, class, queue)?;
            self.queues.fetch_sub(queue.is_empty().into(), Relaxed);
        }
        Ok(queue.is_empty())
    }

    /// This needs only the peer's network, and not its program.
    #[inline]
    fn await_flush(&self, post: &Post, pe: u32, class: usize) -> Result<()> {
        if !self.has_queued() {
            return Ok(());
        }
        let mut flushed = Ok(false);
        let is_over = || {
            flushed = self.flush(pe, class);
            !matches!(flushed, Ok(false))
        };
        post.runtime.waiter.wait(&mut Until {
            post,
            is_met: is_over,
            blocker: || Blocker::Network(pe),
        })?;
        flushed.map(drop)
    }

    #[inline]
    fn has_credit(&self, stream: &Stream, outgoing: &Outgoing) -> bool {
        outgoing.spent.saturating_sub(stream.returned.load(Acquire)) < self.window
    }

    /// Accepts a request if there is credit, or if `always`.
    #[inline]
    pub fn offer(&self, pe: u32, message: &Message, always: bool) -> Result<bool> {
        let stream = self.stream(pe, REQUESTS);
        let mut outgoing = locked(&stream.outgoing);
        let accepts = always || self.has_credit(stream, &outgoing);
        if accepts {
            self.accept(pe, REQUESTS, &mut outgoing, message)?;
        }
        Ok(accepts)
    }

    #[inline]
    pub fn await_requests(&self, post: &Post, pe: u32) -> Result<()> {
        self.await_flush(post, pe, REQUESTS)
    }

    /// Sends `ping` after all requests since the last one, and returns the PEs that it went to.
    pub fn ping(&self, ping: &Message) -> Result<Vec<u32>> {
        let mut pes = Vec::new();
        for (pe, peer) in (0..).zip(self.peers.get().into_iter().flatten()) {
            let mut outgoing = locked(&peer.streams[REQUESTS].outgoing);
            if outgoing.spent != outgoing.pinged {
                self.accept(pe, REQUESTS, &mut outgoing, ping)?;
                outgoing.pinged = outgoing.spent;
                pes.push(pe);
            }
        }
        Ok(pes)
    }

    pub fn serve(&self, turn: &mut Turn, pes: &mut Vec<u32>) -> Result<()> {
        let link = self.link()?;
        self.has_work.store(false, SeqCst);
        pes.append(&mut locked(&self.listed));
        let (mut has_sent, mut outcome) = (false, Ok(()));
        for pe in pes.drain(..) {
            self.peer(pe).is_listed.store(false, SeqCst);
            match self.serve_peer(turn, link, pe, &mut has_sent) {
                Ok(true) => {}
                unfinished => {
                    self.list(pe);
                    outcome = outcome.and(unfinished.map(drop));
                }
            }
        }
        if has_sent {
            link.network.flush();
        }
        outcome
    }

    /// Returns false if something is left that no news from the peer will announce.
    fn serve_peer(
        &self,
        turn: &mut Turn,
        link: &Link,
        pe: u32,
        has_sent: &mut bool,
    ) -> Result<bool> {
        let (post, mut is_done) = (turn.post, true);
        for class in [REPLIES, REQUESTS] {
            let stream = self.stream(pe, class);
            let incoming = &mut *locked(&stream.incoming);
            incoming.queue.append(&mut locked(&stream.arrived));
            while let Some(record) = incoming.queue.front() {
                if !record.head.is_valid() {
                    return Err(Error::Network(format!("PE {pe} sent a damaged message")).into());
                }
                let outcome = if class == REPLIES {
                    turn.deliver(pe, record, Answer::Impossible)
                } else if self.may_reply(post, pe) {
                    let afar = self;
                    let way = &mut ReplyStream {
                        afar,
                        post,
                        pe,
                        has_sent,
                    };
                    turn.deliver(pe, record, Answer::Open(way))
                } else {
                    break;
                };
                incoming.handled += record.head.record_len() as u64;
                incoming.queue.take(record.head.record_len());
                outcome?;
            }
            if incoming.handled - incoming.reported >= self.window.div_ceil(2) {
                let sent =
                    self.transmit(link, pe, CREDIT[class], &incoming.handled.to_le_bytes())?;
                if sent {
                    incoming.reported = incoming.handled;
                }
                *has_sent |= sent;
                is_done &= sent;
            }
            if self.has_queued() {
                is_done &= self.flush(pe, class)?;
                *has_sent = true;
            }
        }
        Ok(is_done)
    }

    #[inline]
    fn may_reply(&self, post: &Post, pe: u32) -> bool {
        let stream = self.stream(pe, REPLIES);
        self.has_credit(stream, &locked(&stream.outgoing)) || post.is_dead(pe)
    }
}
