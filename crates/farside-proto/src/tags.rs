//! One PE's side of tagged messages, publications and the log that feeds a replacement.
//!
//! Packets between two incarnations arrive once and in order, and those of a dead one may be lost.
//! The log is the sender's private memory, and part of its checkpoints. So a PE that dies gets back
//! what it had sent by its last checkpoint, and makes the rest again as it runs on. That is why any
//! set of PEs may die together.

mod channel;
mod packet;
mod publications;
mod store;
mod tag;

pub use packet::{Fault, Fingerprint, Packet};
pub use serde_bytes::ByteBuf;
pub use store::{Piece, Shape};
pub use tag::{NAME_BYTES, TAG_WORDS, Tag};

use channel::Channel;
use publications::{Directory, Publication, Vouches};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::mem;
use store::Store;

/// What a packet means for the program.
#[derive(Debug, PartialEq, Eq)]
pub enum Arrival {
    Nothing,
    /// It ends the subscriptions to this tag.
    Value(Tag, Vec<u8>),
}

/// A packet that waits for room.
#[derive(Debug)]
struct Outgoing {
    /// `None` once its start has left.
    packet: Option<Packet>,
    piece: Option<Piece>,
    sent: usize,
}

/// What remains to be sent of a packet.
pub struct Remainder<'a> {
    /// `None` once its start has left.
    pub packet: Option<&'a Packet>,
    /// The payload is `shape` within `block`.
    pub block: &'a [u8],
    pub shape: Shape,
    pub sent: usize,
}

impl<'a> Remainder<'a> {
    pub fn whole(packet: &'a Packet, payload: &'a [u8]) -> Self {
        Self {
            packet: Some(packet),
            block: payload,
            shape: Shape::whole(payload.len()),
            sent: 0,
        }
    }
}

/// Takes as much of a packet for a PE as it has room for. It gives how much of the payload has then
/// left in all, or `None` if it took nothing.
pub trait Carrier: FnMut(u32, Remainder<'_>) -> Option<usize> {}
impl<F: FnMut(u32, Remainder<'_>) -> Option<usize>> Carrier for F {}

/// What a checkpoint holds.
#[derive(Default, Serialize, Deserialize)]
pub struct Durable {
    store: Store,
    channels: Vec<Channel>,
    /// Messages that have arrived and not been received, by sender.
    inbox: BTreeMap<(u32, Tag), ByteBuf>,
    publications: BTreeMap<Tag, Publication>,
    /// How many subscriptions and publications the program has made.
    subscribed: u64,
    published: u64,
}

/// What a checkpoint will let each peer forget, once it is safe.
pub struct Promise(Vec<(u32, u64)>, u64, Option<u64>);

pub struct Exchange {
    me: u32,
    is_logging: bool,
    durable: Durable,
    directory: Directory,
    /// The open ones, each with the number of the latest to its tag.
    subscriptions: BTreeMap<Tag, u64>,
    /// Grows with every restart in the job.
    epoch: u64,
    /// The latest publication that a peer has from an earlier incarnation.
    witnessed: u64,
    vouches: Vouches,
    queues: BTreeMap<u32, VecDeque<Outgoing>>,
    /// What a replacement hears before it has its checkpoint.
    early: Option<Vec<(u32, Packet, Vec<u8>)>>,
}

impl Exchange {
    pub fn new(me: u32, pes: u32, is_logging: bool) -> Self {
        Self {
            me,
            is_logging,
            durable: Durable {
                channels: (0..pes).map(|_| Channel::default()).collect(),
                ..Durable::default()
            },
            directory: Directory::default(),
            subscriptions: BTreeMap::new(),
            epoch: 0,
            witnessed: 0,
            vouches: Vouches::default(),
            queues: BTreeMap::new(),
            early: None,
        }
    }

    /// One that only listens until it is [restored](Self::restore).
    pub fn replacement(me: u32, pes: u32) -> Self {
        Self {
            early: Some(Vec::new()),
            ..Self::new(me, pes, true)
        }
    }

    /// Takes every PE's incarnation, whenever the launcher gives them. Call it before `restore`.
    pub fn on_commit(&mut self, incarnations: &[u32]) {
        self.epoch = incarnations.iter().copied().map(u64::from).sum();
        for (pe, &incarnation) in (0..).zip(incarnations) {
            self.durable.channels[pe as usize].is_owed |= incarnation > 1 && pe != self.me;
        }
    }

    /// Starts a replacement from its checkpoint, or from the beginning.
    pub fn restore(&mut self, saved: Option<Durable>) -> Result<(), Fault> {
        if let Some(saved) = saved {
            let mut old = mem::replace(&mut self.durable, saved).store;
            let logged = self.durable.channels.iter().flat_map(Channel::pieces);
            let published = self.durable.publications.values().map(|it| &it.piece);
            self.durable.store.recount(logged.chain(published));
            // What the caller has posted meanwhile must not refer to the old store.
            let queued = self.queues.values_mut().flatten();
            for piece in queued.filter_map(|outgoing| outgoing.piece.as_mut()) {
                *piece = self.durable.store.insert(old.take(piece));
            }
        }
        let early = self.early.take().unwrap_or_default();
        let me = self.me;
        self.await_vouches(self.epoch);
        for pe in (0..self.pes()).filter(|&pe| pe != me) {
            self.greet(pe);
        }
        self.announce_again(None);
        (early.into_iter())
            .try_for_each(|(pe, packet, payload)| self.on_packet(pe, packet, payload).map(drop))
    }

    /// `pe` has a new incarnation, to which all later packets go.
    pub fn on_restart(&mut self, pe: u32) {
        self.forget(pe);
        if let Some(early) = &mut self.early {
            return early.retain(|&(from, ..)| from != pe);
        }
        self.greet(pe);
        self.directory.forget(pe);
        self.announce_again(Some(pe));
        // Any of them may have been waiting for that PE, as its home or as its publisher.
        for tag in self.subscriptions.clone().into_keys() {
            self.post(self.home_of(&tag), Packet::Find(tag));
        }
    }

    /// Drops what is waiting to leave for `pe`.
    pub fn forget(&mut self, pe: u32) {
        let pieces = self.queues.remove(&pe).into_iter().flatten();
        for piece in pieces.filter_map(|outgoing| outgoing.piece) {
            self.durable.store.release(piece);
        }
    }

    pub fn on_packet(&mut self, pe: u32, packet: Packet, data: Vec<u8>) -> Result<Arrival, Fault> {
        if let Some(early) = &mut self.early {
            early.push((pe, packet, data));
            return Ok(Arrival::Nothing);
        }
        match packet {
            Packet::Message(tag) => {
                self.on_message_taken(pe, &tag);
                if self.durable.inbox.insert((pe, tag), data.into()).is_some() {
                    return Err(Fault::SentTwice(tag, pe));
                }
            }
            Packet::Resume {
                received,
                digest,
                witnessed,
                saved,
            } => {
                self.witnessed = self.witnessed.max(witnessed);
                self.resume(pe, (received, digest), saved)?;
            }
            Packet::Saved {
                received,
                subscribed,
                epoch,
            } => {
                self.trim(pe, received);
                self.unpin(pe, subscribed, epoch);
            }
            Packet::Value {
                tag,
                subscription,
                publication,
            } if self.on_value(pe, &tag, subscription, publication) => {
                return Ok(Arrival::Value(tag, data));
            }
            _ => self.on_publication_packet(pe, packet)?,
        }
        Ok(Arrival::Nothing)
    }

    /// Takes the message out of the inbox, if it has come. One of another size stays, and gives that.
    pub fn receive(&mut self, pe: u32, tag: &Tag, bytes: usize) -> Option<Result<Vec<u8>, usize>> {
        match self.durable.inbox.get(&(pe, *tag))?.len() {
            len if len != bytes => Some(Err(len)),
            _ => (self.durable.inbox.remove(&(pe, *tag))).map(|data| Ok(data.into_vec())),
        }
    }

    /// Whether the message has come, and has not been received.
    pub fn holds(&self, pe: u32, tag: &Tag) -> bool {
        self.durable.inbox.contains_key(&(pe, *tag))
    }

    /// Takes a message of any size out of the inbox.
    pub fn receive_any(&mut self, pe: u32, tag: &Tag) -> Option<Vec<u8>> {
        (self.durable.inbox.remove(&(pe, *tag))).map(ByteBuf::into_vec)
    }

    /// Queues a packet, behind all others for `pe`.
    pub fn post(&mut self, pe: u32, packet: Packet) {
        self.queue(pe, packet, None);
    }

    pub fn post_with(&mut self, pe: u32, packet: Packet, payload: Vec<u8>) {
        let piece = self.durable.store.insert(payload);
        self.queue(pe, packet, Some(piece));
    }

    fn queue(&mut self, pe: u32, packet: Packet, piece: Option<Piece>) {
        let (packet, sent) = (Some(packet), 0);
        let queue = self.queues.entry(pe).or_default();
        queue.push_back(Outgoing {
            packet,
            piece,
            sent,
        });
    }

    #[inline]
    pub fn is_flushed(&self) -> bool {
        self.queues.is_empty()
    }

    /// Sends as much as there is room for, and says whether that was anything.
    pub fn flush(&mut self, mut carrier: impl Carrier) -> bool {
        let (store, mut has_moved) = (&mut self.durable.store, false);
        self.queues.retain(|&pe, queue| {
            while let Some(first) = queue.front_mut() {
                let (block, shape) = match &first.piece {
                    Some(piece) => (store.block(piece), piece.shape),
                    None => (&[][..], Shape::whole(0)),
                };
                let remainder = Remainder {
                    packet: first.packet.as_ref(),
                    block,
                    shape,
                    sent: first.sent,
                };
                let Some(sent) = carrier(pe, remainder) else {
                    break;
                };
                (first.packet, first.sent, has_moved) = (None, sent, true);
                if sent < shape.total() {
                    break;
                }
                if let Some(piece) = queue.pop_front().and_then(|first| first.piece) {
                    store.release(piece);
                }
            }
            !queue.is_empty()
        });
        has_moved
    }

    /// The state to save, and what to [report](Self::on_saved) once that is safe. No subscription
    /// may be open until then.
    pub fn checkpoint(&mut self) -> (&Durable, Promise) {
        let is_current = self.durable.channels.iter().all(Channel::is_current)
            && self.durable.published >= self.witnessed;
        let channels = (0..).zip(&mut self.durable.channels);
        let owed = channels.filter_map(|(pe, channel)| Some((pe, channel.promise(is_current)?)));
        let epoch = is_current.then_some(self.epoch);
        let promise = Promise(owed.collect(), self.durable.subscribed, epoch);
        (&self.durable, promise)
    }

    pub fn on_saved(&mut self, Promise(owed, subscribed, epoch): Promise) {
        for (pe, received) in owed {
            self.durable.channels[pe as usize].saved = received;
            let packet = Packet::Saved {
                received,
                subscribed,
                epoch,
            };
            self.post(pe, packet);
        }
    }

    /// The bytes of all values that this PE holds for others.
    pub fn stored_bytes(&self) -> usize {
        self.durable.store.bytes()
    }

    /// Those of them that only a checkpoint frees, with the log's own records.
    pub fn logged_bytes(&self) -> usize {
        let store = &self.durable.store;
        store.bytes() - store.published_bytes + store.entries * mem::size_of::<(Tag, Piece)>()
    }

    /// The PE whose checkpoint would free the most.
    pub fn laggard(&self) -> Option<u32> {
        let mut held = Vec::from_iter(self.durable.channels.iter().map(Channel::weight));
        let retired = self.durable.publications.values();
        for publication in retired.filter(|it| it.is_retired) {
            for &pe in publication.pins.keys().chain(&self.vouches.missing) {
                held[pe as usize] += 1 + publication.piece.shape.total();
            }
        }
        let (pe, most) = (0..).zip(held).max_by_key(|&(_, bytes)| bytes)?;
        (most > 0).then_some(pe)
    }

    fn pes(&self) -> u32 {
        self.durable.channels.len() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_queued_before_a_restore_keeps_its_payload() {
        let mut first = Exchange::new(0, 2, true);
        first
            .publish(&Tag::new(b"saved", [0; 3]), b"value")
            .unwrap();
        let saved = postcard::to_stdvec(first.checkpoint().0).unwrap();
        let saved = postcard::from_bytes(&saved).unwrap();

        let (mut second, mut copies) = (Exchange::replacement(0, 2), Vec::new());
        second.post_with(1, Packet::Recalled, b"a neighbour's checkpoint".to_vec());
        second.restore(Some(saved)).unwrap();
        second.flush(|_, rest: Remainder| {
            copies.extend((rest.packet == Some(&Packet::Recalled)).then(|| rest.block.to_vec()));
            Some(rest.shape.total())
        });
        assert_eq!(copies, [b"a neighbour's checkpoint"]);
        assert_eq!(second.stored_bytes(), b"value".len());
    }
}
