//! The messages of one step between nodes.
//!
//! A message that is too long for a packet waits until its receiver asks for it, which takes three
//! more packets. So one that is only a little too long is cut into pieces that each fill a packet.
//! The last piece is shorter, if need be empty, and so shows where the message ends.
//!
//! Cargo is data that leaves ahead of a round's own message, to share its packet, and is received
//! once the round has shown that the calls agree.

use super::Spanning;
use crate::error::Result;
use crate::wait::Blocker;
use farside_net::{Network, Sending, Wait};
use std::ops::Range;
use std::ptr::{slice_from_raw_parts, slice_from_raw_parts_mut};

/// In a tag, this tells a round's cargo from its own messages.
const CARGO: u64 = 1 << 63;

pub(super) struct Courier<'a> {
    network: &'a Network,
    wait: &'a dyn Wait,
    channel: u64,
    tag: u64,
    sendings: Vec<Sending<'a>>,
}

impl Spanning<'_> {
    /// Runs `step`, and then waits until all that it sent is reusable.
    #[inline(always)]
    pub(super) fn with_courier<T>(
        &self,
        tag: u64,
        step: impl FnOnce(&mut Courier) -> farside_net::Result<T>,
    ) -> Result<T> {
        let (link, waiter) = (crate::link::required()?, &self.runtime.waiter);
        link.call_awaiting(waiter, Blocker::Member, |network, wait| {
            let mut courier = Courier {
                network,
                wait,
                channel: self.span.channel,
                tag,
                sendings: Vec::new(),
            };
            let outcome = step(&mut courier)?;
            let mut sendings = courier.sendings.into_iter();
            sendings.try_for_each(|sending| sending.finish(wait))?;
            Ok(outcome)
        })
    }

    /// Whether a message of `len` bytes normally leaves without waiting for its receiver.
    pub(super) fn is_sent_at_once(&self, len: usize) -> Result<bool> {
        let (piece, pieces) = crate::link::required()?.network.eager_messages();
        Ok(len <= piece * pieces)
    }
}

/// The pieces of a message, if up to `pieces` of `piece` bytes are worth sending.
fn cut(len: usize, (piece, pieces): (usize, usize)) -> impl Iterator<Item = Range<usize>> {
    let step = if len <= piece * pieces {
        piece
    } else {
        len + 1
    };
    (0..=len)
        .step_by(step)
        .map(move |start| start..len.min(start + step))
}

impl Courier<'_> {
    /// # Safety
    /// The bytes must stay readable and unchanged until the step has ended.
    pub unsafe fn send(
        &mut self,
        pe: u32,
        start: *const u8,
        len: usize,
    ) -> farside_net::Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.post(pe, self.tag, start, len) }
    }

    /// # Safety
    /// As for `send`, which must follow, or else `flush`.
    pub unsafe fn send_cargo(
        &mut self,
        pe: u32,
        start: *const u8,
        len: usize,
    ) -> farside_net::Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.post(pe, self.tag | CARGO, start, len) }
    }

    #[inline(always)]
    unsafe fn post(
        &mut self,
        pe: u32,
        tag: u64,
        start: *const u8,
        len: usize,
    ) -> farside_net::Result<()> {
        let (network, pe) = (self.network, pe as usize);
        for piece in cut(len, network.eager_messages()) {
            let piece = slice_from_raw_parts(start.wrapping_add(piece.start), piece.len());
            // SAFETY: passed on from the caller.
            let mut sending = unsafe {
                match tag & CARGO {
                    0 => network.start_send(pe, self.channel, tag, piece, self.wait),
                    _ => network.hold_send(pe, self.channel, tag, piece, self.wait),
                }
            }?;
            if !sending.is_finished() {
                self.sendings.push(sending);
            }
        }
        Ok(())
    }

    pub fn flush(&self) {
        self.network.flush();
    }

    /// Stops waiting for the receivers, who may never come.
    pub fn give_up(&mut self) {
        self.sendings.clear();
    }

    #[inline(always)]
    pub fn receive(&self, pe: u32) -> farside_net::Result<Vec<u8>> {
        let (network, (full, _)) = (self.network, self.network.eager_messages());
        let mut message = Vec::new();
        loop {
            let piece = network.receive(pe as usize, self.channel, self.tag, self.wait)?;
            let is_last = piece.len() != full;
            match message.is_empty() {
                true => message = piece,
                false => message.extend_from_slice(&piece),
            }
            if is_last {
                return Ok(message);
            }
        }
    }

    /// Receives a message whose length is known.
    ///
    /// # Safety
    /// The bytes must be writable.
    pub unsafe fn receive_into(
        &self,
        pe: u32,
        start: *mut u8,
        len: usize,
    ) -> farside_net::Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.land(pe, self.tag, start, len) }
    }

    /// # Safety
    /// The bytes must be writable.
    pub unsafe fn receive_cargo(
        &self,
        pe: u32,
        start: *mut u8,
        len: usize,
    ) -> farside_net::Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.land(pe, self.tag | CARGO, start, len) }
    }

    unsafe fn land(
        &self,
        pe: u32,
        tag: u64,
        start: *mut u8,
        len: usize,
    ) -> farside_net::Result<()> {
        let (network, channel) = (self.network, self.channel);
        for piece in cut(len, network.eager_messages()) {
            let piece = slice_from_raw_parts_mut(start.wrapping_add(piece.start), piece.len());
            // SAFETY: passed on from the caller.
            unsafe { network.receive_into(pe as usize, channel, tag, piece, self.wait)? };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_the_message_and_only_the_last_is_not_full() {
        for (len, most) in (0..50).flat_map(|len| (1..4).map(move |most| (len, most))) {
            let pieces = Vec::from_iter(cut(len, (8, most)));
            let (last, others) = pieces.split_last().unwrap();
            assert!(last.len() != 8 && others.iter().all(|piece| piece.len() == 8));
            assert!(others.len() <= most && pieces.iter().cloned().flatten().eq(0..len));
        }
    }
}
