//! Handling the packets that arrive.

use super::Engine;
use crate::Cause;
use crate::active::MAX_ACTIVE_PAYLOAD;
use crate::memory::{apply, copy, copy_blocks, prefetch};
use farside_proto::flow::{Turn, cost};
use farside_proto::wire::{Atomic, Header, Key, Record, Reply, Request, Width};

/// How many requests ahead of the one being served memory is prefetched.
const PREFETCH_LEAD: usize = 16;

/// How a peer broke the protocol.
type Violation = Box<dyn std::error::Error>;

/// A message that has arrived and not been taken.
pub(crate) enum Letter {
    Whole(Vec<u8>),
    Offered {
        len: usize,
        token: u32,
        key: Option<Key>,
    },
}

impl Letter {
    pub fn len(&self) -> usize {
        match self {
            Self::Whole(bytes) => bytes.len(),
            Self::Offered { len, .. } => *len,
        }
    }
}

/// A peer's request to be told when one of our words equals `value`.
pub(crate) struct Watch {
    pub pe: usize,
    word: *mut u8,
    value: u32,
    token: u32,
}

impl Watch {
    pub fn is_due(&self) -> bool {
        // SAFETY: The word was located in symmetric memory, which stays mapped.
        unsafe { apply(self.word, Width::Four, Atomic::Fetch) == u64::from(self.value) }
    }
}

impl Engine {
    pub(super) fn receive(&mut self, packet: &[u8]) {
        let decoded = Header::claimed_source(packet).and_then(|source| {
            let secret = self.secret(self.peers.get(source as usize)?.nonce, self.nonce);
            Some((Header::decode(packet, secret).ok()?, secret))
        });
        let Some(((header, body), secret)) = decoded else {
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
            return self.fail(pe, Cause::Protocol(violation.into()));
        }
        if header.wants_repeats {
            peer.log.rewind();
            return self.attend(pe);
        }
        // Credit bounds the requests that can pile up behind a gap, but not the replies. One that
        // is dropped here will be repeated.
        if peer.order.has_gap()
            && !header.requests
            && header.sequence != peer.order.expected()
            && self.early_bytes > self.options.buffer_bytes / 8
        {
            return;
        }
        match peer.order.admit(header.sequence, packet) {
            Turn::Now => self.accept(pe, header, body),
            Turn::Kept if !header.requests => self.early_bytes += packet.len(),
            Turn::Kept | Turn::Repeated => {}
        }
        while self.peers[pe].order.has_gap()
            && let Some(packet) = self.peers[pe].order.next_kept()
            && let Ok((header, body)) = Header::decode(&packet, secret)
        {
            self.early_bytes -= if header.requests { 0 } else { packet.len() };
            self.accept(pe, header, body);
        }
        self.attend(pe);
    }

    pub(super) fn drop_early_packets(&mut self, pe: usize) {
        let secret = self.secret(self.peers[pe].nonce, self.nonce);
        for packet in self.peers[pe].order.take_kept() {
            if Header::decode(&packet, secret).is_ok_and(|(header, _)| !header.requests) {
                self.early_bytes -= packet.len();
            }
        }
    }

    fn accept(&mut self, pe: usize, header: Header, body: &[u8]) {
        if self.peers[pe].failure.is_none()
            && let Err(violation) = self.handle(pe, header, body)
        {
            self.fail(pe, Cause::Protocol(violation.to_string()));
        }
    }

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
                Err(violation) => return self.fail(pe, Cause::Protocol(violation.to_string())),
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

    /// Executes requests until one has no room for its reply. Returns the bytes consumed.
    fn serve(&mut self, pe: usize, body: &[u8]) -> Result<usize, Violation> {
        let (mut rest, mut cold) = (body, body);
        let mut lead = 0;
        while !rest.is_empty() {
            let done = body.len() - rest.len();
            let (request, payload) = Request::decode(&mut rest)?;
            if matches!(request, Request::Atomic { .. } | Request::Get { .. }) {
                if cold.len() >= rest.len() {
                    (cold, lead) = (rest, 0);
                }
                while lead < PREFETCH_LEAD && !cold.is_empty() {
                    self.warm_cache(&mut cold);
                    lead += 1;
                }
            }
            lead -= usize::from(lead > 0);
            if !self.execute(pe, request, payload)? {
                return Ok(done);
            }
        }
        Ok(body.len())
    }

    /// Takes a request off `requests`, and prefetches what it will read. The cache misses would
    /// otherwise come one after another.
    #[inline(always)]
    fn warm_cache(&self, requests: &mut &[u8]) {
        match Request::decode(requests) {
            Ok((Request::Atomic { at, .. } | Request::Get { at, .. }, _)) => {
                if let Ok(byte) = self.memory.locate(at, 1, false) {
                    prefetch(byte);
                }
            }
            Ok(_) => {}
            Err(_) => *requests = &[],
        }
    }

    /// Adds a reply of `len` bytes if there is room, and returns the place for them.
    #[inline(always)]
    fn reply_data(&mut self, pe: usize, len: usize) -> Result<Option<*mut u8>, Violation> {
        if len > self.limits.payload() {
            return Err("a request for more than a packet holds".into());
        }
        if self.peers[pe].log.exceeds(self.limits.window) {
            return Ok(None);
        }
        let place = self.reply(pe, &Reply::Data { len: len as u16 });
        self.counters.sent += u64::from(place.is_some());
        Ok(place)
    }

    /// Returns false, having changed nothing, if there is no room for the reply.
    #[inline(always)]
    fn execute(&mut self, pe: usize, request: Request, payload: &[u8]) -> Result<bool, Violation> {
        macro_rules! data {
            ($len:expr) => {
                match self.reply_data(pe, $len)? {
                    Some(place) => place,
                    None => return Ok(false),
                }
            };
        }
        match request {
            Request::Put { at, .. } => {
                let to = self.memory.locate(at, payload.len(), true)?;
                // SAFETY: The range was checked.
                unsafe { copy(to, payload.as_ptr(), payload.len()) };
            }
            Request::Get { at, len } => {
                let from = self.memory.locate(at, len.into(), false)?;
                let to = data!(len.into());
                // SAFETY: The range was checked, and the reply has room for it.
                unsafe { copy(to, from, len.into()) };
            }
            Request::PutBlocks { at, blocks } => {
                let (len, count) = (blocks.len.into(), blocks.count.into());
                let to = self
                    .memory
                    .locate_blocks(at, len, count, blocks.stride, true)?;
                let from = (payload.as_ptr(), len as isize);
                // SAFETY: The blocks were checked, and the payload holds them all.
                unsafe { copy_blocks((to, blocks.stride as isize), from, len, count) };
            }
            Request::GetBlocks { at, blocks } => {
                let (len, count) = (blocks.len.into(), blocks.count.into());
                let from = self
                    .memory
                    .locate_blocks(at, len, count, blocks.stride, false)?;
                let to = (data!(blocks.bytes()), len as isize);
                // SAFETY: The blocks were checked, and the reply has room for them all.
                unsafe { copy_blocks(to, (from, blocks.stride as isize), len, count) };
            }
            Request::Atomic {
                at,
                width,
                atomic,
                fetch,
            } => {
                let word = self
                    .memory
                    .locate_word(at, width, atomic != Atomic::Fetch)?;
                let to = if fetch {
                    Some(data!(width as usize))
                } else {
                    None
                };
                // SAFETY: The word was checked, and the reply has room for it.
                unsafe {
                    let old = apply(word, width, atomic).to_le_bytes();
                    if let Some(to) = to {
                        copy(to, old.as_ptr(), width as usize);
                    }
                }
            }
            Request::Key { at } => {
                self.memory.locate(at, 1, false)?;
                let to = data!(Key::LEN).cast::<[u8; Key::LEN]>();
                let key = Key::encode(self.piece_key(at));
                // SAFETY: The reply has room for it.
                unsafe { to.write(key) };
            }
            Request::Lease {
                at,
                len,
                write,
                token,
            } => {
                let start = self.memory.locate(at, len as usize, write)?;
                let to = data!(Key::LEN).cast::<[u8; Key::LEN]>();
                // SAFETY: The peer vouches for the memory until its transfer ends, and the reply
                // has room for the key.
                unsafe {
                    to.write(Key::encode(self.lease(
                        pe,
                        token,
                        start,
                        len as usize,
                        write,
                    )))
                };
            }
            Request::EndLease { token } => self.rdma.end_lease(pe, token),
            Request::Watch { at, value, token } => {
                let word = self.memory.locate_word(at, Width::Four, false)?;
                self.parked.push(Watch {
                    pe,
                    word,
                    value,
                    token,
                });
            }
            Request::Lock { at, token } => {
                // On a little-endian machine, the half that is being served comes first.
                let word = self.memory.locate_word(at, Width::Eight, true)?;
                // SAFETY: The word was checked.
                let ticket = unsafe { apply(word, Width::Eight, Atomic::Add(1 << 32)) } >> 32;
                self.tickets.draw(at, pe);
                self.parked.push(Watch {
                    pe,
                    word,
                    value: ticket as u32,
                    token,
                });
            }
            Request::TryLock { at } => {
                let word = self.memory.locate_word(at, Width::Eight, true)?;
                let to = data!(1);
                // SAFETY: The word was checked, and the reply has room for a byte.
                unsafe {
                    let expected = apply(word, Width::Eight, Atomic::Fetch);
                    let new = expected.wrapping_add(1 << 32);
                    let taken = (expected >> 32) as u32 == expected as u32
                        && apply(word, Width::Eight, Atomic::CompareSwap { expected, new })
                            == expected;
                    to.write(taken.into());
                    if taken {
                        self.tickets.draw(at, pe);
                    }
                }
            }
            Request::Unlock { at } => {
                let word = self.memory.locate_word(at, Width::Eight, true)?;
                // SAFETY: The word was checked.
                unsafe { apply(word, Width::Four, Atomic::Add(1)) };
                self.tickets.release(at, pe);
            }
            Request::Rekey { token } => {
                if !self.drop_offers_key(pe, token) {
                    return Ok(false);
                }
            }
            Request::ActivePart { token, .. } => {
                let parts = self.active_parts.entry((pe, token)).or_default();
                if parts.len() + payload.len() > MAX_ACTIVE_PAYLOAD {
                    return Err("an active message that is too long".into());
                }
                parts.extend_from_slice(payload);
                return Ok(true);
            }
            Request::ActiveEnd { handler, token } => {
                let whole = self.active_parts.remove(&(pe, token));
                let whole = whole.ok_or("the end of an active message that never began")?;
                let served = self.serve_active(pe, handler, &whole)?;
                if !served {
                    self.active_parts.insert((pe, token), whole);
                }
                return Ok(served);
            }
            Request::Letter { channel, tag, .. } => {
                self.peers[pe]
                    .letters_in
                    .arrive(payload.len(), self.limits.letter_window)?;
                self.file_letter(channel, pe, tag, Letter::Whole(payload.to_vec()));
            }
            Request::Offer {
                channel,
                tag,
                len,
                token,
                key,
            } => {
                let len = isize::try_from(len)? as usize;
                self.file_letter(channel, pe, tag, Letter::Offered { len, token, key });
            }
            Request::Pull { token, offset, len } => {
                let offer = self.offers.get(&token).filter(|offer| offer.pe == pe);
                let bytes = offer
                    .ok_or("a request for a message that is not on offer")?
                    .bytes;
                if offset.saturating_add(len.into()) > bytes.len() as u64 {
                    return Err("a request past the end of a message".into());
                }
                let to = data!(len.into());
                // SAFETY: An offer's bytes are valid while it stands, and the reply has room.
                unsafe { copy(to, bytes.cast::<u8>().add(offset as usize), len.into()) };
            }
            Request::Taken { token } => {
                if self.offers.get(&token).is_some_and(|offer| offer.pe == pe) {
                    self.offers.remove(&token);
                }
            }
            Request::Active { handler, .. } => return self.serve_active(pe, handler, payload),
        }
        self.counters.handled += 1;
        Ok(true)
    }

    /// Makes an offer that is still queued travel in packets. Returns false if there is no room
    /// for the reply.
    #[cold]
    fn drop_offers_key(&mut self, pe: usize, offer: u32) -> bool {
        if !self.can_open_replies(pe) {
            return false;
        }
        let key = self
            .letters
            .iter_mut()
            .find_map(|(place, letter)| match letter {
                Letter::Offered { token, key, .. } if (place.1, *token) == (pe, offer) => Some(key),
                _ => None,
            });
        if key.and_then(Option::take).is_some() {
            self.reply(pe, &Reply::Ready { token: offer });
            self.counters.sent += 1;
        }
        true
    }

    fn serve_active(&mut self, pe: usize, handler: u8, payload: &[u8]) -> Result<bool, Violation> {
        // A handler can't be run again, so there must be a whole buffer for its reply.
        if !self.can_open_replies(pe) || self.peers[pe].log.exceeds(self.limits.window) {
            return Ok(false);
        }
        if let Some(handler) = self.run_handler(pe, handler, payload, true)? {
            let len = self.handler_reply.len();
            if let Some(to) = self.reply(
                pe,
                &Reply::Active {
                    handler,
                    len: len as u16,
                },
            ) {
                // SAFETY: The reply has room for it.
                unsafe { copy(to, self.handler_reply.as_ptr(), len) };
                self.counters.active_sent += 1;
            }
        }
        Ok(true)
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

    fn file_letter(&mut self, channel: u64, source: usize, tag: u64, letter: Letter) {
        self.letters_arrived += 1;
        self.letters
            .insert((channel, source, tag, self.letters_arrived), letter);
    }

    /// Returns the credit for a letter that travelled whole.
    pub fn release_letter(&mut self, pe: usize, len: usize) {
        self.peers[pe].letters_in.release(len);
        if self.peers[pe]
            .letters_in
            .is_overdue(self.limits.letter_window)
        {
            self.attend(pe);
        }
    }

    pub(super) fn answer_watches(&mut self) {
        for index in (0..self.parked.len()).rev() {
            let Watch { pe, token, .. } = self.parked[index];
            if self.peers[pe].failure.is_some() {
                self.parked.swap_remove(index);
            } else if self.parked[index].is_due()
                && self.reply(pe, &Reply::Ready { token }).is_some()
            {
                self.parked.swap_remove(index);
                self.counters.sent += 1;
                self.attend(pe);
            }
        }
    }
}
