//! Executing the requests of peers.

use super::inbound::Violation;
use super::{Engine, Label, Letter, Watch};
use crate::active::MAX_ACTIVE_PAYLOAD;
use crate::memory::{apply, copy, copy_blocks, prefetch};
use farside_proto::wire::{Atomic, Key, MAX_HEAD_LEN, Record, Reply, Request, Width};

/// How many requests ahead of the one being served memory is prefetched.
const PREFETCH_LEAD: usize = 16;

/// The place for a reply of `$len` bytes. Without room, the function returns false.
macro_rules! data {
    ($engine:ident, $pe:ident, $len:expr) => {
        match $engine.reply_data($pe, $len)? {
            Some(place) => place,
            None => return Ok(false),
        }
    };
}

impl Engine {
    /// Executes requests until one has no room for its reply. Returns the bytes consumed.
    #[inline(never)]
    pub(super) fn serve(&mut self, pe: usize, body: &[u8]) -> Result<usize, Violation> {
        let (mut rest, mut cold) = (body, body);
        while !rest.is_empty() {
            let done = body.len() - rest.len();
            if Request::is_reading(rest) {
                if cold.len() < rest.len() {
                    self.warm_cache(&mut cold);
                } else if rest.len() > MAX_HEAD_LEN {
                    cold = rest;
                    (0..PREFETCH_LEAD).for_each(|_| self.warm_cache(&mut cold));
                }
            }
            if !self.execute(pe, &mut rest)? {
                return Ok(done);
            }
        }
        Ok(body.len())
    }

    /// Takes requests off `requests` up to the first get or atomic, and prefetches what that will
    /// read. The cache misses would otherwise come one after another.
    #[inline(always)]
    fn warm_cache(&self, requests: &mut &[u8]) {
        if !Request::is_reading(requests) {
            *requests = skip_to_reading(requests);
        }
        match Request::skip_reading(requests) {
            Some(at) => _ = self.memory.locate(at, 1, false).map(|byte| prefetch(byte)),
            None => *requests = &[],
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

    /// Takes the next request off `requests`, and executes it. Returns false, having changed nothing
    /// else, if there is no room for the reply.
    #[inline(always)]
    fn execute(&mut self, pe: usize, requests: &mut &[u8]) -> Result<bool, Violation> {
        if !Request::is_common(requests) {
            return self.execute_uncommon(pe, requests);
        }
        let (request, payload) = Request::decode(requests)?;
        match request {
            Request::Put { at, .. } => {
                let to = self.memory.locate(at, payload.len(), true)?;
                // SAFETY: The range was checked.
                unsafe { copy(to, payload.as_ptr(), payload.len()) };
            }
            Request::Get { at, len } => {
                let from = self.memory.locate(at, len.into(), false)?;
                let to = data!(self, pe, len.into());
                // SAFETY: The range was checked, and the reply has room for it.
                unsafe { copy(to, from, len.into()) };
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
                    Some(data!(self, pe, width as usize))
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
            Request::Letter { channel, tag, .. } => {
                self.peers[pe]
                    .letters_in
                    .arrive(payload.len(), self.limits.letter_window)?;
                self.file_letter(channel, pe, tag, Letter::Whole(payload.to_vec()));
            }
            _ => unreachable!("it is common"),
        }
        self.counters.handled += 1;
        Ok(true)
    }

    /// Kept apart, so that the common requests keep their fields in registers.
    #[inline(never)]
    fn execute_uncommon(&mut self, pe: usize, requests: &mut &[u8]) -> Result<bool, Violation> {
        let (request, payload) = Request::decode(requests)?;
        match request {
            Request::Put { .. }
            | Request::Get { .. }
            | Request::Atomic { .. }
            | Request::Letter { .. } => unreachable!("it is not common"),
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
                let to = (data!(self, pe, blocks.bytes()), len as isize);
                // SAFETY: The blocks were checked, and the reply has room for them all.
                unsafe { copy_blocks(to, (from, blocks.stride as isize), len, count) };
            }
            Request::Key { at } => {
                self.memory.locate(at, 1, false)?;
                let to = data!(self, pe, Key::LEN).cast::<[u8; Key::LEN]>();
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
                let to = data!(self, pe, Key::LEN).cast::<[u8; Key::LEN]>();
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
                let to = data!(self, pe, 1);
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
            Request::Grant { token } => self.end_watch(token),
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
                let to = data!(self, pe, len.into());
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
        let key = self.letters.key_of_offer(pe, offer);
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

    #[inline(never)]
    fn file_letter(&mut self, channel: u64, source: usize, tag: u64, letter: Letter) {
        self.letters.add(
            Label {
                channel,
                source,
                tag,
            },
            letter,
        );
    }
}

#[inline(never)]
fn skip_to_reading(mut requests: &[u8]) -> &[u8] {
    while !Request::is_reading(requests) && Request::decode(&mut requests).is_ok() {}
    requests
}
