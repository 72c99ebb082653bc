//! Packing records, and handing packets to the provider.

use super::{Engine, Phase};
use crate::ofi::Posted;
use crate::{Cause, Error, Result};
use farside_proto::wire::{HEADER_LEN, Header, Record};

/// The send buffers that one peer may hold, so that a stopped one blocks no other.
const BUFFERS_PER_PEER: usize = 16;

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

impl Engine {
    fn open_pack(&mut self, pe: usize) -> Option<Pack> {
        let buffer = self.free_buffers.pop()?;
        self.buffer_owners[buffer] = pe;
        self.peers[pe].buffers_held += 1;
        Some(Pack {
            start: self.buffer(buffer),
            used: HEADER_LEN,
            capacity: self.limits.packet,
            buffer,
        })
    }

    /// Returns the peer that held the buffer.
    pub(super) fn release_buffer(&mut self, buffer: usize) -> usize {
        let pe = self.buffer_owners[buffer];
        self.peers[pe].buffers_held -= 1;
        self.free_buffers.push(buffer);
        pe
    }

    /// Whether there are credit and a buffer for a whole pack of requests. A quarter of the
    /// buffers is kept for replies.
    pub fn can_open_requests(&self, pe: usize) -> bool {
        let peer = &self.peers[pe];
        peer.requests_out
            .allows(self.limits.packet, self.limits.window)
            && peer.buffers_held < BUFFERS_PER_PEER * 3 / 4
            && self.free_buffers.len() > self.limits.send_buffers / 4
    }

    /// Opens a pack of requests, if there is none and there is room for one.
    pub fn open_requests(&mut self, pe: usize) -> Result<bool> {
        if self.phase == Phase::Closing {
            return Err(Error::Invalid("the network is closing".into()));
        }
        if !self.can_open_requests(pe) {
            return Ok(false);
        }
        let Some(pack) = self.open_pack(pe) else {
            return Ok(false);
        };
        let peer = &mut self.peers[pe];
        peer.request_pack = pack;
        if !peer.has_unfinished_writes() {
            peer.writes_fences = self.fences;
        }
        self.packing.insert(pe);
        self.unsettled.insert(pe);
        Ok(true)
    }

    /// Whether a lone request to `pe` should leave without waiting for company.
    pub fn sends_at_once(&self, pe: usize) -> bool {
        !self.hold_packs && self.peers[pe].requests_out.is_settled()
    }

    /// Sends the pack of requests for `pe`, and returns whether there was one.
    pub fn send_requests(&mut self, pe: usize) -> bool {
        let peer = &mut self.peers[pe];
        let pack = std::mem::take(&mut peer.request_pack);
        if !pack.is_open() {
            return false;
        }
        peer.requests_out.spend(pack.used - HEADER_LEN);
        if std::mem::take(&mut peer.pack_writes) {
            peer.writes_until = peer.requests_out.spent();
        }
        self.seal(pe, pack, true);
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

    fn renew_replies(&mut self, pe: usize) -> Option<()> {
        self.send_replies(pe);
        if !self.can_open_replies(pe) {
            return None;
        }
        self.peers[pe].reply_pack = self.open_pack(pe)?;
        Some(())
    }

    #[inline(always)]
    fn send_replies(&mut self, pe: usize) {
        let pack = std::mem::take(&mut self.peers[pe].reply_pack);
        if pack.is_open() {
            self.seal(pe, pack, false);
        }
    }

    /// Whether `pe` is owed a header, even with nothing behind it.
    #[inline(always)]
    fn owes_header(&self, pe: usize) -> bool {
        let peer = &self.peers[pe];
        let owed = peer.must_ask
            || peer.must_answer && peer.backlog.is_empty()
            || peer.requests_in.is_overdue(self.limits.window)
            || peer.letters_in.is_overdue(self.limits.letter_window)
            || self.phase == Phase::Closing && peer.contacted && !peer.said_goodbye;
        owed && peer.failure.is_none() && !peer.has_parted()
    }

    /// Does all that can be done for `pe` now, short of sending its pack of requests.
    #[inline(always)]
    pub fn attend(&mut self, pe: usize) {
        let peer = &self.peers[pe];
        let is_idle = peer.unsent.is_empty() && peer.backlog.is_empty();
        if is_idle {
            self.send_replies(pe);
        }
        if !is_idle || self.owes_header(pe) {
            self.catch_up(pe);
        }
    }

    fn catch_up(&mut self, pe: usize) {
        self.transmit(pe);
        self.serve_backlog(pe);
        self.send_replies(pe);
        if self.owes_header(pe) && self.renew_replies(pe).is_some() {
            self.send_replies(pe);
        }
        let peer = &self.peers[pe];
        if self.owes_header(pe) || !peer.backlog.is_empty() {
            self.stalled.insert(pe);
        }
    }

    fn seal(&mut self, pe: usize, pack: Pack, requests: bool) {
        let peer = &mut self.peers[pe];
        if peer.has_parted() {
            self.release_buffer(pack.buffer);
            return;
        }
        let header = Header {
            source: self.me as u32,
            sequence: peer.next_sequence,
            handled: peer.requests_in.report(),
            taken: peer.letters_in.report(),
            requests,
            wants_answer: std::mem::take(&mut peer.must_ask),
            goodbye: self.phase == Phase::Closing,
        };
        peer.next_sequence = peer.next_sequence.wrapping_add(1);
        peer.must_answer &= !peer.backlog.is_empty();
        peer.said_goodbye = header.goodbye;
        peer.contacted = true;
        if header.wants_answer {
            peer.asked_at = peer.requests_out.spent();
        }
        // SAFETY: The pack owns its buffer, and has kept room for the header.
        unsafe {
            pack.start
                .cast::<[u8; HEADER_LEN]>()
                .write(header.encode(self.secret))
        };
        self.enqueue(
            pe,
            Outgoing::Packet {
                buffer: pack.buffer,
                len: pack.used,
            },
        );
    }

    pub(super) fn enqueue(&mut self, pe: usize, outgoing: Outgoing) {
        self.peers[pe].unsent.push_back(outgoing);
        self.transmit(pe);
    }

    fn transmit(&mut self, pe: usize) {
        while let Some(&outgoing) = self.peers[pe].unsent.front() {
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
                Posted::Busy => return self.stalled.insert(pe),
                Posted::Failed(cause) => return self.fail(pe, Cause::Connection(cause)),
            }
            self.peers[pe].unsent.pop_front();
        }
    }

    fn discard(&mut self, outgoing: Outgoing) {
        match outgoing {
            Outgoing::Packet { buffer, .. } => _ = self.release_buffer(buffer),
            Outgoing::Transfer(number) => _ = self.finish_transfer(number),
        }
    }

    /// Frees all that is meant for `pe` and that the provider has not taken.
    pub(super) fn drop_traffic(&mut self, pe: usize) {
        let peer = &mut self.peers[pe];
        peer.backlog.clear();
        peer.fetches.clear();
        peer.pack_writes = false;
        let packs = [&mut peer.request_pack, &mut peer.reply_pack].map(std::mem::take);
        for outgoing in std::mem::take(&mut peer.unsent) {
            self.discard(outgoing);
        }
        for pack in packs.iter().filter(|pack| pack.is_open()) {
            self.release_buffer(pack.buffer);
        }
    }
}
