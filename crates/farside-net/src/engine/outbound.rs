//! Packing records, and handing packets to the provider.

use super::{Engine, NOBODY, Peer, Phase};
use crate::ofi::Posted;
use farside_proto::wire::{HEADER_LEN, Header, Record, Request};

/// The send buffers that one peer may hold, so that a stopped one blocks no other.
const BUFFERS_PER_PEER: usize = 16;
/// No pack of requests opens while a peer has not confirmed this many packets. The smallest take
/// no buffer, and on rxm 2,048 that are stuck for one peer block all the others.
const PACKETS_PER_PEER: usize = 512;

/// A packet being filled. It has no capacity while it has no buffer.
pub(crate) struct Pack {
    start: *mut u8,
    used: usize,
    capacity: usize,
    buffer: usize,
}

impl Default for Pack {
    fn default() -> Self {
        Self {
            start: std::ptr::null_mut(),
            used: 0,
            capacity: 0,
            buffer: 0,
        }
    }
}

impl Pack {
    pub fn is_open(&self) -> bool {
        self.capacity != 0
    }

    #[inline(always)]
    pub fn fits(&self, len: usize) -> bool {
        self.used + len <= self.capacity
    }

    /// Adds a record that fits, and returns the place for its payload.
    #[inline(always)]
    pub fn append(&mut self, record: &impl Record) -> *mut u8 {
        assert!(self.fits(record.encoded_len()));
        let (head, len) = (self.start.wrapping_add(self.used), record.head_len());
        self.used += len + record.payload_len();
        // SAFETY: The pack owns its buffer, and the record fits.
        record.encode(unsafe { std::slice::from_raw_parts_mut(head, len) });
        head.wrapping_add(len)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Outgoing {
    Packet { buffer: usize, len: usize },
    Transfer(usize),
}

impl Peer {
    /// Whether there is work for the peer that could not be done at once.
    #[inline(always)]
    fn is_behind(&self) -> bool {
        self.unsent.len() | self.backlog.len() != 0 || self.log.is_repeating()
    }

    /// Whether the provider has yet to get this. A packet's length is ignored.
    pub(super) fn holds_back(&self, outgoing: Outgoing) -> bool {
        match outgoing {
            Outgoing::Packet { buffer: wanted, .. } => {
                let is_it = |other: &Outgoing| matches!(*other, Outgoing::Packet { buffer, .. } if buffer == wanted);
                let packs = [&self.request_pack, &self.reply_pack];
                self.unsent.iter().any(is_it)
                    || packs
                        .iter()
                        .any(|pack| pack.is_open() && pack.buffer == wanted)
            }
            Outgoing::Transfer(wanted) => {
                let is_it = |other: &Outgoing| matches!(*other, Outgoing::Transfer(number) if number == wanted);
                self.unsent.iter().any(is_it)
                    || self
                        .outage
                        .as_ref()
                        .is_some_and(|outage| outage.transfers.contains(&wanted))
            }
        }
    }
}

impl Engine {
    #[inline(always)]
    fn open_pack(&mut self, pe: usize) -> Option<Pack> {
        let buffer = self.free_buffers.pop()?;
        self.buffer_owners[buffer] = Some(pe);
        self.peers[pe].buffers_held += 1;
        Some(Pack {
            start: self.buffer(buffer),
            used: HEADER_LEN,
            capacity: self.limits.packet,
            buffer,
        })
    }

    pub(super) fn release_buffer(&mut self, buffer: usize) {
        let owner = self.buffer_owners[buffer].take();
        if let Some(peer) = owner.and_then(|pe| self.peers.get_mut(pe)) {
            peer.buffers_held -= 1;
        }
        self.free_buffers.push(buffer);
    }

    /// Whether there are credit and a buffer for a whole pack of requests. A quarter of the
    /// buffers is kept for replies.
    #[inline(always)]
    pub fn can_open_requests(&self, pe: usize) -> bool {
        let peer = &self.peers[pe];
        peer.requests_out
            .allows(self.limits.packet, self.limits.window)
            && peer.buffers_held < BUFFERS_PER_PEER * 3 / 4
            && peer.log.packets() < PACKETS_PER_PEER
            && self.free_buffers.len() > self.limits.send_buffers / 4
    }

    /// Opens a pack of requests, if there is none, there is room for one and all is well.
    #[inline(never)]
    pub fn open_requests(&mut self, pe: usize) -> bool {
        if self.phase != Phase::Connected
            || !self.is_well(pe)
            || self.peers[pe].request_pack.is_open()
            || !self.can_open_requests(pe)
        {
            return false;
        }
        let Some(pack) = self.open_pack(pe) else {
            return false;
        };
        let peer = &mut self.peers[pe];
        peer.request_pack = pack;
        if !peer.has_unfinished_writes() {
            peer.writes_fences = self.fences;
        }
        self.packing.insert(pe);
        self.unsettled.insert(pe);
        true
    }

    /// Has a request without a payload sent by a later poll.
    pub fn defer(&mut self, pe: usize, request: Request) {
        if self.check(pe).is_ok() {
            self.deferred.push((pe, request));
        }
    }

    #[cold]
    pub(super) fn send_deferred(&mut self) {
        for (pe, request) in std::mem::take(&mut self.deferred) {
            if self.peers[pe].failure.is_some() {
                continue;
            }
            self.send_requests(pe);
            if self.open_requests(pe) {
                self.counters.sent += 1;
                self.peers[pe].request_pack.append(&request);
                self.send_requests(pe);
            } else if self.phase == Phase::Connected {
                self.deferred.push((pe, request));
            }
        }
    }

    /// Whether a lone request to `pe` should leave without waiting for company.
    pub fn sends_at_once(&self, pe: usize) -> bool {
        !self.hold_packs && self.peers[pe].requests_out.is_settled()
    }

    /// Sends the pack of requests for `pe`, and returns whether there was one.
    #[inline(always)]
    pub fn send_requests(&mut self, pe: usize) -> bool {
        let peer = &mut self.peers[pe];
        if !peer.request_pack.is_open() {
            return false;
        }
        peer.requests_out.spend(peer.request_pack.used - HEADER_LEN);
        if std::mem::take(&mut peer.pack_writes) {
            peer.writes_until = peer.requests_out.spent();
        }
        self.seal(pe, true);
        true
    }

    /// Sends every pack of requests, and returns whether there was any.
    #[inline(always)]
    pub fn send_all_requests(&mut self) -> bool {
        let mut any = false;
        for index in (0..self.packing.members.len()).rev() {
            let pe = self.packing.remove_at(index);
            any |= self.send_requests(pe);
        }
        any
    }

    /// Has `pe` confirm all writes so far, and returns the position that will show it.
    #[inline(always)]
    pub fn confirm_writes(&mut self, pe: usize) -> u64 {
        let peer = &mut self.peers[pe];
        if peer.pack_writes || peer.writes_until > peer.asked_at.max(peer.requests_out.returned()) {
            peer.must_ask = true;
            // Had the writes been held, the question would have travelled with them.
            self.hold_packs = true;
        }
        self.send_requests(pe);
        self.attend(pe);
        self.peers[pe].writes_until
    }

    /// Whether packed writes to `pe` from before a fence may still be on their way.
    pub fn has_fenced_writes(&self, pe: usize) -> bool {
        let peer = &self.peers[pe];
        peer.has_unfinished_writes() && peer.writes_fences != self.fences
    }

    pub(super) fn can_open_replies(&self, pe: usize) -> bool {
        let peer = &self.peers[pe];
        peer.failure.is_none()
            && peer.buffers_held < BUFFERS_PER_PEER
            && !self.free_buffers.is_empty()
    }

    /// Adds a reply if there is room, and returns the place for its payload.
    #[inline(always)]
    pub(super) fn reply(&mut self, pe: usize, reply: &impl Record) -> Option<*mut u8> {
        if !self.peers[pe].reply_pack.fits(reply.encoded_len()) {
            self.renew_replies(pe)?;
        }
        Some(self.peers[pe].reply_pack.append(reply))
    }

    #[inline(never)]
    fn renew_replies(&mut self, pe: usize) -> Option<()> {
        self.send_replies(pe);
        self.open_replies(pe)
    }

    #[inline(always)]
    fn open_replies(&mut self, pe: usize) -> Option<()> {
        if !self.can_open_replies(pe) {
            return None;
        }
        self.peers[pe].reply_pack = self.open_pack(pe)?;
        Some(())
    }

    #[inline(always)]
    fn send_replies(&mut self, pe: usize) {
        if self.peers[pe].reply_pack.is_open() {
            self.seal(pe, false);
        }
    }

    /// Whether `pe` is owed a header, even with nothing behind it.
    #[inline(always)]
    fn owes_header(&self, pe: usize) -> bool {
        let peer = &self.peers[pe];
        let owed = peer.must_ask
            || peer.must_answer && peer.backlog.is_empty()
            || peer.requests_in.is_overdue(self.limits.window)
            || peer.unconfirmed_cost >= self.limits.window as u64 / 4
            || peer.unconfirmed_packets >= PACKETS_PER_PEER / 4
            || peer.letters_in.is_overdue(self.limits.letter_window)
            || self.phase == Phase::Closing && peer.contacted && !peer.said_goodbye;
        owed && peer.failure.is_none() && !peer.has_parted()
    }

    /// Does all that can be done for `pe` now, short of sending its pack of requests.
    #[inline(always)]
    pub fn attend(&mut self, pe: usize) {
        let peer = &self.peers[pe];
        if peer.reply_pack.is_open() || peer.is_behind() || self.owes_header(pe) {
            self.catch_up(pe);
        }
    }

    #[inline(never)]
    fn catch_up(&mut self, pe: usize) {
        if self.peers[pe].is_behind() {
            self.transmit(pe);
            self.repeat_packets(pe);
            self.serve_backlog(pe);
        }
        if !self.peers[pe].reply_pack.is_open() && self.owes_header(pe) {
            self.open_replies(pe);
        }
        self.send_replies(pe);
        if self.peers[pe].is_behind() || self.owes_header(pe) {
            self.stalled.insert(pe);
        }
    }

    #[cold]
    fn repeat_packets(&mut self, pe: usize) {
        while self.peers[pe].log.is_repeating()
            && self.can_open_replies(pe)
            && let Some(pack) = self.open_pack(pe)
        {
            // SAFETY: The pack owns its buffer.
            let bytes = unsafe { std::slice::from_raw_parts_mut(pack.start, pack.capacity) };
            let len = self.peers[pe].log.repeat(bytes);
            self.counters.repeated += 1;
            self.enqueue(
                pe,
                Outgoing::Packet {
                    buffer: pack.buffer,
                    len,
                },
            );
        }
    }

    /// Does nothing if there is no buffer: a later beat asks again.
    pub(super) fn ask_for_repeats(&mut self, pe: usize) {
        if self.can_open_replies(pe)
            && let Some(pack) = self.open_pack(pe)
        {
            let header = Header {
                source: self.me as u32,
                received: self.peers[pe].order.expected(),
                wants_repeats: true,
                ..Header::default()
            };
            self.dispatch(pe, &pack, header);
        }
    }

    /// Sends the open pack of requests, or that of replies.
    #[inline(never)]
    fn seal(&mut self, pe: usize, requests: bool) {
        let peer = &mut self.peers[pe];
        let pack = std::mem::take(match requests {
            true => &mut peer.request_pack,
            false => &mut peer.reply_pack,
        });
        if peer.has_parted() {
            self.release_buffer(pack.buffer);
            return;
        }
        let header = Header {
            source: self.me as u32,
            sequence: peer.log.next_sequence(),
            received: peer.order.expected(),
            wants_repeats: false,
            handled: peer.requests_in.report(),
            taken: peer.letters_in.report(),
            requests,
            wants_answer: std::mem::take(&mut peer.must_ask),
            goodbye: self.phase == Phase::Closing,
        };
        (peer.unconfirmed_packets, peer.unconfirmed_cost) = (0, 0);
        peer.must_answer &= !peer.backlog.is_empty();
        peer.said_goodbye = header.goodbye;
        peer.contacted = true;
        if header.wants_answer {
            peer.asked_at = peer.requests_out.spent();
        }
        self.dispatch(pe, &pack, header);
        // Only now, so that the copy overlaps with the packet's journey.
        // SAFETY: The provider only reads the buffer, and no other pack has been opened since.
        self.peers[pe]
            .log
            .push(unsafe { std::slice::from_raw_parts(pack.start, pack.used) });
    }

    #[inline(always)]
    fn dispatch(&mut self, pe: usize, pack: &Pack, header: Header) {
        let secret = self.secret(self.nonce, self.peers[pe].nonce);
        // SAFETY: The pack owns its buffer, and has kept room for the header.
        unsafe {
            pack.start
                .cast::<[u8; HEADER_LEN]>()
                .write(header.encode(secret))
        };
        self.enqueue(
            pe,
            Outgoing::Packet {
                buffer: pack.buffer,
                len: pack.used,
            },
        );
    }

    #[inline(always)]
    pub(super) fn enqueue(&mut self, pe: usize, outgoing: Outgoing) {
        if !(self.peers[pe].unsent.is_empty() && self.post(pe, outgoing)) {
            self.hold_back(pe, outgoing);
        }
    }

    #[inline(never)]
    fn hold_back(&mut self, pe: usize, outgoing: Outgoing) {
        self.peers[pe].unsent.push_back(outgoing);
        self.transmit(pe);
    }

    #[inline(never)]
    fn transmit(&mut self, pe: usize) {
        while let Some(&outgoing) = self.peers[pe].unsent.front() {
            if !self.post(pe, outgoing) {
                return self.stalled.insert(pe);
            }
            self.peers[pe].unsent.pop_front();
            if self.peers[pe].unsent.is_empty() {
                // A provider is busy while it connects.
                self.endpoint.note_connection();
            }
        }
    }

    /// Returns false if the provider is too busy to take it.
    #[inline(always)]
    fn post(&mut self, pe: usize, outgoing: Outgoing) -> bool {
        let posted = match outgoing {
            Outgoing::Packet { buffer, len } => {
                let packet = std::ptr::slice_from_raw_parts(self.buffer(buffer), len);
                // The endpoint may close only once the last packets have left.
                let confirm = self.phase == Phase::Closing;
                // SAFETY: The buffer is not released before its completion.
                unsafe { self.endpoint.send(buffer, pe, packet, confirm) }
            }
            Outgoing::Transfer(number) => self.post_transfer(number),
        };
        match posted {
            Posted::Started => {}
            Posted::Copied => self.discard(outgoing),
            Posted::Busy => return false,
            Posted::Failed(code) => self.lose(pe, outgoing, self.endpoint.describe(code)),
        }
        true
    }

    pub(super) fn discard(&mut self, outgoing: Outgoing) {
        match outgoing {
            Outgoing::Packet { buffer, .. } => self.release_buffer(buffer),
            Outgoing::Transfer(number) => self.finish_transfer(number),
        }
    }

    /// Frees all that is meant for `pe`, and disowns what the provider has taken.
    pub(super) fn drop_traffic(&mut self, pe: usize) {
        let peer = &mut self.peers[pe];
        peer.backlog.clear();
        peer.fetches.clear();
        peer.pack_writes = false;
        let packs = [&mut peer.request_pack, &mut peer.reply_pack].map(std::mem::take);
        peer.log = Default::default();
        let lost = peer
            .outage
            .take()
            .into_iter()
            .flat_map(|outage| outage.transfers);
        for outgoing in lost
            .map(Outgoing::Transfer)
            .chain(std::mem::take(&mut peer.unsent))
        {
            self.discard(outgoing);
        }
        for pack in packs.iter().filter(|pack| pack.is_open()) {
            self.release_buffer(pack.buffer);
        }
        self.drop_early_packets(pe);
        let peer = &mut self.peers[pe];
        if std::mem::take(&mut peer.buffers_held) + std::mem::take(&mut peer.transfers) > 0 {
            self.has_orphans = true;
            self.rdma.disown(pe);
            let owners = self.buffer_owners.iter_mut().flatten();
            owners
                .filter(|owner| **owner == pe)
                .for_each(|owner| *owner = NOBODY);
        }
    }
}
