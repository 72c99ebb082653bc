//! The numbered messages between two PEs, and the log of those that the receiver has not saved.

use super::{Carrier, Exchange, Fault, Outgoing, Packet, Piece, Remainder, Shape, Tag};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::collections::VecDeque;

/// A number of messages, and a digest of their tags.
type Mark = (u64, u64);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Channel {
    sent: Mark,
    /// The last messages sent, from the first that the peer has not saved.
    log: VecDeque<(Tag, Piece)>,
    /// How many the peer has saved.
    trimmed: u64,
    received: Mark,
    /// How many this PE has told the peer that it has saved.
    pub saved: u64,
    /// The latest of the peer's publications that this PE has fetched.
    pub witnessed: u64,
    /// The peer waits for news of the next checkpoint, even if it has sent no message.
    #[serde(skip)]
    pub is_owed: bool,
    #[serde(skip)]
    flow: Flow,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Flow {
    #[default]
    Open,
    /// Until the peer says how much it has.
    Closed,
    /// The peer has this much from an earlier incarnation.
    Repeating(Mark),
}

fn advance(mark: &mut Mark, tag: &Tag) {
    *mark = (mark.0 + 1, tag.digest(mark.1));
}

impl Channel {
    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.log.iter().map(|(_, piece)| piece)
    }

    pub fn weight(&self) -> usize {
        self.pieces().map(|piece| 1 + piece.shape.total()).sum()
    }

    pub fn is_current(&self) -> bool {
        self.flow == Flow::Open
    }

    /// How many messages a checkpoint now holds, if the peer has to hear of it.
    pub fn promise(&mut self, is_current: bool) -> Option<u64> {
        let is_news = self.is_owed || self.received.0 > self.saved;
        self.is_owed &= !is_current;
        is_news.then_some(self.received.0)
    }

    /// Opens the channel once this PE has sent all that the peer `has`.
    fn compare(&mut self, pe: u32, has: Mark) -> Result<(), Fault> {
        self.flow = match self.sent.0.cmp(&has.0) {
            Ordering::Less => Flow::Repeating(has),
            Ordering::Equal if self.sent != has => return Err(Fault::Diverged(pe)),
            _ => Flow::Open,
        };
        Ok(())
    }
}

impl Exchange {
    /// Gives the message to the carrier, and stores whatever must stay.
    #[inline]
    pub fn send(
        &mut self,
        pe: u32,
        tag: &Tag,
        data: &[u8],
        mut carrier: impl Carrier,
    ) -> Result<(), Fault> {
        if pe == self.me {
            return self.send_to_self(tag, data.to_vec());
        }
        let (packet, (is_new, is_logged)) = (Packet::Message(*tag), self.count(pe, tag)?);
        let is_first = is_new && !self.queues.contains_key(&pe);
        let sent = is_first.then(|| carrier(pe, Remainder::whole(&packet, data)));
        let sent = sent.flatten();
        let is_queued = is_new && sent != Some(data.len());
        if !is_logged && !is_queued {
            return Ok(());
        }
        let dropped = if is_logged { 0 } else { sent.unwrap_or(0) };
        let piece = self.durable.store.intern(&data[dropped..]);
        if is_queued {
            let outgoing = Outgoing {
                packet: sent.is_none().then_some(packet),
                piece: Some(self.durable.store.share(&piece, piece.shape)),
                sent: sent.unwrap_or(0) - dropped,
            };
            self.queues.entry(pe).or_default().push_back(outgoing);
        }
        self.keep(pe, tag, piece, is_logged);
        Ok(())
    }

    /// Queues a part of a value that this PE has [published](Self::published), and that it fits.
    pub fn send_part(&mut self, pe: u32, tag: &Tag, of: &Tag, shape: Shape) -> Result<(), Fault> {
        let (store, whole) = (
            &mut self.durable.store,
            &self.durable.publications[of].piece,
        );
        if pe == self.me {
            let mut data = vec![0; shape.total()];
            shape.read(store.block(whole), 0, &mut data);
            return self.send_to_self(tag, data);
        }
        let piece = store.share(whole, shape);
        let (is_new, is_logged) = self.count(pe, tag)?;
        if is_new {
            let copy = self.durable.store.share(&piece, shape);
            self.queue(pe, Packet::Message(*tag), Some(copy));
        }
        self.keep(pe, tag, piece, is_logged);
        Ok(())
    }

    fn send_to_self(&mut self, tag: &Tag, data: Vec<u8>) -> Result<(), Fault> {
        match self.durable.inbox.insert((self.me, *tag), data.into()) {
            Some(_) => Err(Fault::SentTwice(*tag, self.me)),
            None => Ok(()),
        }
    }

    /// Says whether the next message is to leave now, and whether it is to be logged.
    #[inline]
    fn count(&mut self, pe: u32, tag: &Tag) -> Result<(bool, bool), Fault> {
        if !self.is_logging {
            return Ok((true, false));
        }
        let channel = &mut self.durable.channels[pe as usize];
        let fate = (channel.is_current(), channel.sent.0 >= channel.trimmed);
        advance(&mut channel.sent, tag);
        if let Flow::Repeating(has) = channel.flow {
            channel.compare(pe, has)?;
        }
        Ok(fate)
    }

    fn keep(&mut self, pe: u32, tag: &Tag, piece: Piece, is_logged: bool) {
        if is_logged {
            let log = &mut self.durable.channels[pe as usize].log;
            log.push_back((*tag, piece));
            self.durable.store.entries += 1;
        } else {
            self.durable.store.release(piece);
        }
    }

    /// For a message that the caller has put straight into the program's buffer.
    #[inline]
    pub fn on_message_taken(&mut self, pe: u32, tag: &Tag) {
        if self.is_logging {
            advance(&mut self.durable.channels[pe as usize].received, tag);
        }
    }

    pub(super) fn greet(&mut self, pe: u32) {
        let channel = &mut self.durable.channels[pe as usize];
        (channel.flow, channel.is_owed) = (Flow::Closed, true);
        let ((received, digest), saved) = (channel.received, channel.saved);
        let packet = Packet::Resume {
            received,
            digest,
            witnessed: channel.witnessed,
            saved,
        };
        self.post(pe, packet);
    }

    pub(super) fn resume(&mut self, pe: u32, has: Mark, saved: u64) -> Result<(), Fault> {
        self.trim(pe, saved);
        let channel = &mut self.durable.channels[pe as usize];
        if has.0 < channel.trimmed {
            return Err(Fault::CheckpointLost(pe));
        }
        channel.compare(pe, has)?;
        let missed = channel.sent.0.saturating_sub(has.0) as usize;
        let entries = channel.log.range(channel.log.len() - missed..);
        let store = &mut self.durable.store;
        let again = entries.map(|(tag, piece)| (*tag, store.share(piece, piece.shape)));
        for (tag, piece) in Vec::from_iter(again) {
            self.queue(pe, Packet::Message(tag), Some(piece));
        }
        Ok(())
    }

    pub(super) fn trim(&mut self, pe: u32, saved: u64) {
        let channel = &mut self.durable.channels[pe as usize];
        channel.trimmed = channel.trimmed.max(saved);
        let kept = channel.sent.0.saturating_sub(channel.trimmed) as usize;
        for (_, piece) in channel.log.drain(..channel.log.len() - kept) {
            self.durable.store.release(piece);
            self.durable.store.entries -= 1;
        }
    }
}
