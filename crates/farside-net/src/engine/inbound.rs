//! Taking in the packets that arrive, in their order, and the replies in them.

use super::Engine;
use crate::Cause;
use crate::memory::copy_blocks;
use farside_proto::flow::{Turn, cost};
use farside_proto::wire::{Header, Record, Reply};

/// How a peer broke the protocol.
pub(super) type Violation = Box<dyn std::error::Error>;

impl Engine {
    #[inline(always)]
    pub(super) fn receive(&mut self, packet: &[u8]) {
        let Some((header, body)) = self.authenticate(packet) else {
            self.counters.rejected += 1;
            return;
        };
        let pe = header.source as usize;
        let peer = &mut self.peers[pe];
        if peer.failure.is_some() {
            return;
        }
        // A receipt counts even out of turn, or two full logs could wait for each other.
        if let Err(violation) = peer.log.confirm(header.received) {
            return self.blame(pe, violation.into());
        }
        if header.wants_repeats {
            peer.log.rewind();
        } else if peer.order.admit_next(header.sequence) {
            self.accept(pe, header, body);
        } else {
            self.restore_order(packet);
        }
        self.attend(pe);
    }

    #[inline(always)]
    fn authenticate<'a>(&self, packet: &'a [u8]) -> Option<(Header, &'a [u8])> {
        let peer = self.peers.get(Header::claimed_source(packet)? as usize)?;
        Header::decode(packet, self.secret(peer.nonce, self.nonce)).ok()
    }

    /// For a packet that is early or repeated, or that others wait for.
    #[cold]
    fn restore_order(&mut self, packet: &[u8]) {
        let Some((header, body)) = self.authenticate(packet) else {
            return;
        };
        let pe = header.source as usize;
        let order = &mut self.peers[pe].order;
        // Credit bounds the requests that can pile up behind a gap, but not the replies. One that
        // is dropped here will be repeated.
        if order.has_gap()
            && !header.requests
            && header.sequence != order.expected()
            && self.early_bytes > self.options.buffer_bytes / 8
        {
            return;
        }
        match order.admit(header.sequence, packet) {
            Turn::Now => self.accept(pe, header, body),
            Turn::Kept if !header.requests => self.early_bytes += packet.len(),
            Turn::Kept | Turn::Repeated => {}
        }
        while let Some(packet) = self.peers[pe].order.next_kept()
            && let Some((header, body)) = self.authenticate(&packet)
        {
            self.early_bytes -= if header.requests { 0 } else { packet.len() };
            self.accept(pe, header, body);
        }
    }

    pub(super) fn drop_early_packets(&mut self, pe: usize) {
        for packet in self.peers[pe].order.take_kept() {
            if self
                .authenticate(&packet)
                .is_some_and(|(header, _)| !header.requests)
            {
                self.early_bytes -= packet.len();
            }
        }
    }

    #[inline(always)]
    fn accept(&mut self, pe: usize, header: Header, body: &[u8]) {
        if self.peers[pe].failure.is_none()
            && let Err(violation) = self.handle(pe, header, body)
        {
            self.blame(pe, violation);
        }
    }

    #[cold]
    fn blame(&mut self, pe: usize, violation: Violation) {
        self.fail(pe, Cause::Protocol(violation.to_string()));
    }

    #[inline(always)]
    fn handle(&mut self, pe: usize, header: Header, mut body: &[u8]) -> Result<(), Violation> {
        let peer = &mut self.peers[pe];
        peer.hear();
        peer.contacted = true;
        peer.unconfirmed_packets += 1;
        peer.unconfirmed_cost += cost(body.len());
        peer.requests_out.update(header.handled)?;
        peer.letters_out.update(header.taken)?;
        if header.requests {
            peer.requests_in.arrive(body.len(), self.limits.window)?;
            let done = if peer.backlog.is_empty() {
                self.serve(pe, body)?
            } else {
                0
            };
            let peer = &mut self.peers[pe];
            if done == body.len() {
                peer.requests_in.release(done);
            } else if peer.failure.is_none() {
                peer.backlog.push_back((body.to_vec(), done));
            }
        } else {
            while !body.is_empty() {
                let (reply, payload) = Reply::decode(&mut body)?;
                self.take_reply(pe, reply, payload)?;
            }
        }
        // Only now, since replies sealed above could not yet report this packet.
        self.peers[pe].must_answer |= header.wants_answer;
        self.peers[pe].heard_goodbye |= header.goodbye;
        Ok(())
    }

    pub(super) fn serve_backlog(&mut self, pe: usize) {
        // The entry stays queued while it is served, so that no answer is taken for complete.
        while let Some((body, before)) = self.peers[pe].backlog.front_mut().map(std::mem::take) {
            let done = match self.serve(pe, &body[before..]) {
                Ok(served) => before + served,
                Err(violation) => return self.blame(pe, violation),
            };
            self.news |= done != before;
            let peer = &mut self.peers[pe];
            if done < body.len() {
                if let Some(front) = peer.backlog.front_mut() {
                    *front = (body, done);
                }
                return;
            }
            peer.backlog.pop_front();
            peer.requests_in.release(done);
        }
    }

    #[inline(always)]
    fn take_reply(&mut self, pe: usize, reply: Reply, payload: &[u8]) -> Result<(), Violation> {
        match reply {
            Reply::Data { .. } => {
                let peer = &mut self.peers[pe];
                let fetch = peer
                    .fetches
                    .pop_front()
                    .ok_or("data that nobody asked for")?;
                let (len, count) = (usize::from(fetch.len), usize::from(fetch.count));
                if payload.len() != len * count {
                    return Err("data of the wrong length".into());
                }
                if !fetch.to.is_null() {
                    let from = (payload.as_ptr(), len as isize);
                    // SAFETY: The caller that fetches keeps its buffer valid, or cancels.
                    unsafe { copy_blocks((fetch.to, fetch.stride), from, len, count) };
                }
                peer.fetched += 1;
            }
            Reply::Ready { token } => self.end_watch(token),
            Reply::Active { handler, .. } => {
                return self.run_handler(pe, handler, payload, false).map(drop);
            }
        }
        self.counters.handled += 1;
        Ok(())
    }

    /// Returns the credit for a letter that travelled whole.
    #[inline(always)]
    pub fn release_letter(&mut self, pe: usize, len: usize) {
        self.peers[pe].letters_in.release(len);
        if self.peers[pe]
            .letters_in
            .is_overdue(self.limits.letter_window)
        {
            self.attend(pe);
        }
    }
}
