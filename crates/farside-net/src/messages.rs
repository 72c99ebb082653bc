//! Matched messages, on which collectives are built.

use crate::engine::{Engine, Fetch, Label, Letter, Offer, Watching};
use crate::memory::copy;
use crate::ofi::{Access, Direction};
use crate::request::{Urgency, addresses, chunks, part};
use crate::steadfast::Steadfast;
use crate::{Error, Network, Result, Wait};
use farside_proto::wire::{Key, Request};

/// A message that has arrived and not been received.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub source: usize,
    pub tag: u64,
    pub len: usize,
}

/// A message whose bytes may still be needed. If it is dropped unfinished, the network keeps a
/// copy for the receiver.
#[must_use = "the message is copied unless it is finished"]
pub struct Sending<'a> {
    network: &'a Network,
    pe: usize,
    offer: Option<u32>,
}

impl<'a> Sending<'a> {
    pub(crate) fn of_offer(network: &'a Network, pe: usize, token: u32) -> Self {
        let offer = Some(token);
        Self { network, pe, offer }
    }

    /// Whether the bytes are reusable, because the receiver has them or has been abandoned.
    pub fn is_finished(&mut self) -> bool {
        (self.offer).take_if(|token| !self.network.lock().offers.contains_key(token));
        self.offer.is_none()
    }

    /// Waits until the bytes are reusable.
    pub fn finish(mut self, wait: &dyn Wait) -> Result<()> {
        if let Some(token) = self.offer {
            self.network.wait_for(self.pe, wait, |engine| {
                (!engine.offers.contains_key(&token)).then_some(())
            })?;
            self.offer = None;
        }
        Ok(())
    }
}

impl Drop for Sending<'_> {
    fn drop(&mut self) {
        if let Some(token) = self.offer {
            self.network.take_back_buffer(self.pe, token);
        }
    }
}

/// Past this many packets, a receiver that fetches the message saves more than it costs.
pub(crate) const EAGER_MESSAGES: usize = 3;

impl Network {
    /// The longest message that travels whole, and how many such are worth sending to one peer in
    /// place of a longer one. Both are the same on all PEs.
    pub fn eager_messages(&self) -> (usize, usize) {
        (self.payload, self.eager_messages)
    }

    /// Sends a message of any length, at once. Those with the same source, channel and tag are
    /// received in order. A message lands after earlier packed puts and atomics to the same PE.
    ///
    /// A long message waits for its receiver, and so does a short one when many are queued there.
    /// So PEs that send to each other must use [`start_send`](Self::start_send), then receive,
    /// and then finish.
    ///
    /// # Safety
    /// `bytes` is readable. See also [errors](crate#errors).
    pub unsafe fn send(
        &self,
        pe: usize,
        channel: u64,
        tag: u64,
        bytes: *const [u8],
        wait: &dyn Wait,
    ) -> Result<()> {
        // SAFETY: Passed on from the caller.
        unsafe { self.start_send(pe, channel, tag, bytes, wait) }?.finish(wait)
    }

    /// Starts a [`send`](Self::send), and never waits for the matching receive.
    ///
    /// # Safety
    /// `bytes` stays readable and unchanged until the result is finished or dropped.
    pub unsafe fn start_send(
        &self,
        pe: usize,
        channel: u64,
        tag: u64,
        bytes: *const [u8],
        wait: &dyn Wait,
    ) -> Result<Sending<'_>> {
        // SAFETY: Passed on from the caller.
        unsafe { self.post_message(pe, (channel, tag), bytes, Urgency::Now, wait) }
    }

    /// Like [`start_send`](Self::start_send), but the message shares a packet with the next one
    /// to `pe`. If there is none, it leaves when the caller waits or [flushes](Self::flush).
    ///
    /// # Safety
    /// As for [`start_send`](Self::start_send).
    pub unsafe fn hold_send(
        &self,
        pe: usize,
        channel: u64,
        tag: u64,
        bytes: *const [u8],
        wait: &dyn Wait,
    ) -> Result<Sending<'_>> {
        // SAFETY: Passed on from the caller.
        unsafe { self.post_message(pe, (channel, tag), bytes, Urgency::WithNext, wait) }
    }

    unsafe fn post_message(
        &self,
        pe: usize,
        (channel, tag): (u64, u64),
        bytes: *const [u8],
        urgency: Urgency,
        wait: &dyn Wait,
    ) -> Result<Sending<'_>> {
        let len = bytes.len();
        let mut engine = self.lock();
        engine.check(pe)?;
        if len <= self.payload
            && engine.peers[pe]
                .letters_out
                .allows(len, engine.limits.letter_window)
        {
            engine.peers[pe].letters_out.spend(len);
            drop(engine);
            let request = Request::Letter {
                channel,
                tag,
                len: len as u16,
            };
            // SAFETY: The caller's bytes are readable, and the pack has room for them.
            let fill = |_: &mut _, to| unsafe { copy(to, bytes.cast(), len) };
            self.request(pe, request, urgency, wait, |_| Ok(()), fill)
                .inspect_err(|_| self.lock().peers[pe].letters_out.refund(len))?;
            return Ok(Sending {
                network: self,
                pe,
                offer: None,
            });
        }
        // SAFETY: Passed on from the caller.
        let (token, key) = unsafe { self.make_offer(&mut engine, pe, bytes) };
        drop(engine);
        let request = Request::Offer {
            channel,
            tag,
            len: len as u64,
            token,
            key,
        };
        self.request(pe, request, urgency, wait, |_| Ok(()), |_, _| ())
            .inspect_err(|_| _ = self.lock().offers.remove(&token))?;
        Ok(Sending::of_offer(self, pe, token))
    }

    /// Gives the offer's token, and its key if RDMA can reach it.
    ///
    /// # Safety
    /// `bytes` stays readable while the offer stands.
    pub(crate) unsafe fn make_offer(
        &self,
        engine: &mut Engine,
        pe: usize,
        bytes: *const [u8],
    ) -> (u32, Option<Key>) {
        let (token, mut pinned) = (engine.token(), None);
        if bytes.len() >= self.rdma_threshold {
            let start = bytes.cast_mut().cast();
            // SAFETY: The registration ends with the offer.
            pinned = unsafe { engine.pin(start, bytes.len(), Access::RemoteRead) };
        }
        let key = pinned.as_ref().map(|pinned| pinned.registration.key);
        let offer = Offer {
            pe,
            bytes,
            pinned,
            copy: Vec::new(),
        };
        engine.offers.insert(token, offer);
        (token, key)
    }

    /// Moves an offer to a copy, so that its receiver notices nothing.
    #[cold]
    fn take_back_buffer(&self, pe: usize, token: u32) {
        if self
            .lock()
            .offers
            .get(&token)
            .is_some_and(|offer| offer.pinned.is_some())
        {
            // It fails only with the peer, which then reads nothing that matters.
            let _ = self.call_in_key(pe, token);
        }
        let mut engine = self.lock();
        engine.watching.remove(&token);
        if engine.check(pe).is_err() {
            engine.offers.remove(&token);
        } else if let Some(offer) = engine.offers.get_mut(&token) {
            offer.pinned = None;
            // SAFETY: The sender's bytes are readable until this returns.
            offer.copy = unsafe { &*offer.bytes }.to_vec();
            offer.bytes = &raw const offer.copy[..];
        }
    }

    /// Waits until the receiver has either forgotten an offer's key or finished with it.
    fn call_in_key(&self, pe: usize, token: u32) -> Result<()> {
        let (request, wait) = (Request::Rekey { token }, &Steadfast(self, None));
        self.request(
            pe,
            request,
            Urgency::Now,
            wait,
            |_| Ok(()),
            |engine, _| {
                engine.watching.insert(token, Watching::Waiting);
            },
        )?;
        self.wait_for(pe, wait, |engine| {
            let is_forgotten = matches!(engine.watching.get(&token), Some(Watching::Answered));
            (is_forgotten || !engine.offers.contains_key(&token)).then_some(())
        })
    }

    /// Waits for the next message with this source, channel and tag, and takes it. Once the
    /// message has begun to land, the wait is no longer interrupted.
    #[inline(always)]
    pub fn receive(
        &self,
        source: usize,
        channel: u64,
        tag: u64,
        wait: &dyn Wait,
    ) -> Result<Vec<u8>> {
        match self.take_letter(source, channel, tag, usize::MAX, wait)? {
            Letter::Whole(bytes) => Ok(bytes),
            Letter::Offered { len, token, key } => {
                self.receive_offer(source, len, token, key, wait)
            }
        }
    }

    fn receive_offer(
        &self,
        source: usize,
        len: usize,
        token: u32,
        key: Option<Key>,
        wait: &dyn Wait,
    ) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Err(error) = bytes.try_reserve_exact(len) {
            self.end_offer(source, token, wait)?;
            return Err(Error::system("receiving a message", error));
        }
        // After an error the provider may still write there, so the buffer is then leaked.
        let mut bytes = std::mem::ManuallyDrop::new(bytes);
        let target = std::ptr::slice_from_raw_parts_mut(bytes.as_mut_ptr(), len);
        // SAFETY: The vector has room for the message, and success means that it is filled.
        unsafe {
            self.fetch_offer(source, token, key, target, wait)?;
            bytes.set_len(len);
        }
        Ok(std::mem::ManuallyDrop::into_inner(bytes))
    }

    /// Like [`receive`](Self::receive), but lands the message at the start of `target`, with no
    /// copy if it is long. Returns its length, or [`Error::TooLong`].
    ///
    /// # Safety
    /// `target` is writable. See also [errors](crate#errors).
    pub unsafe fn receive_into(
        &self,
        source: usize,
        channel: u64,
        tag: u64,
        target: *mut [u8],
        wait: &dyn Wait,
    ) -> Result<usize> {
        let letter = self.take_letter(source, channel, tag, target.len(), wait)?;
        let len = letter.len();
        // SAFETY: The caller's target is writable, and long enough.
        unsafe {
            match letter {
                Letter::Whole(bytes) => copy(target.cast(), bytes.as_ptr(), len),
                Letter::Offered { token, key, .. } => {
                    self.fetch_offer(source, token, key, part(target, 0, len), wait)?
                }
            }
        }
        Ok(len)
    }

    /// The messages that wait on `channel`, by source, then tag, then order of arrival.
    pub fn arrived(&self, channel: u64) -> Vec<Envelope> {
        let mut engine = self.lock();
        (engine.letters.on_channel(channel))
            .map(|(Label { source, tag, .. }, letter)| Envelope {
                source,
                tag,
                len: letter.len(),
            })
            .collect()
    }

    #[inline(always)]
    fn take_letter(
        &self,
        source: usize,
        channel: u64,
        tag: u64,
        room: usize,
        wait: &dyn Wait,
    ) -> Result<Letter> {
        let label = Label {
            channel,
            source,
            tag,
        };
        let taken = self.wait_for(source, wait, |engine| {
            let taken = engine.letters.take(label, room);
            if let Some(Ok(Letter::Whole(bytes))) = &taken {
                engine.release_letter(source, bytes.len());
            }
            taken
        })?;
        taken.map_err(|len| Error::TooLong { len, room })
    }

    pub(crate) unsafe fn fetch_offer(
        &self,
        pe: usize,
        token: u32,
        key: Option<Key>,
        target: *mut [u8],
        wait: &dyn Wait,
    ) -> Result<()> {
        // The sender can't take its buffer back before we have finished.
        let steadfast = &Steadfast(self, Some(wait));
        // SAFETY: Passed on from the caller.
        let started = unsafe { self.start_fetching(pe, token, key, target, steadfast) };
        started
            .and_then(|()| self.collect(pe, steadfast))
            .inspect_err(|_| self.cancel(pe, addresses(target)))?;
        self.end_offer(pe, token, wait)
    }

    fn end_offer(&self, pe: usize, token: u32, wait: &dyn Wait) -> Result<()> {
        self.request(
            pe,
            Request::Taken { token },
            Urgency::Now,
            &Steadfast(self, Some(wait)),
            |_| Ok(()),
            |_, _| (),
        )
    }

    unsafe fn start_fetching(
        &self,
        pe: usize,
        token: u32,
        key: Option<Key>,
        target: *mut [u8],
        wait: &dyn Wait,
    ) -> Result<()> {
        let max_transfer = self.lock().max_transfer();
        for (offset, len) in chunks(target.len(), max_transfer) {
            let piece = part(target, offset, len);
            if let Some(key) = key {
                let remote = Key {
                    start: key.start.wrapping_add(offset as u64),
                    ..key
                };
                // SAFETY: Passed on from the caller.
                if unsafe { self.start_transfer(pe, Direction::Get, piece, remote, None, wait) }? {
                    continue;
                }
            }
            for (start, len) in chunks(len, self.payload) {
                let request = Request::Pull {
                    token,
                    offset: (offset + start) as u64,
                    len: len as u16,
                };
                let fetch = Fetch::contiguous(part(piece, start, len).cast(), len);
                self.request_data(pe, request, fetch, Urgency::Soon, wait, |_| Ok(()))?;
            }
        }
        Ok(())
    }
}
