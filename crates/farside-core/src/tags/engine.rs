//! Joins the protocol to the wire, and to the buffers that the program has posted.

use super::checkpoint::Keeping;
use super::frame::Frame;
use super::prologue::Prologue;
use super::rounds::Counts;
use super::wire::{Source, Wire, patience_for};
use super::{doors, is_logging, loans, server};
use crate::error::{Error, Result};
use crate::recovery;
use crate::runtime::Runtime;
use farside_proto::tags::{Arrival, Exchange, Fault, Packet, Remainder, Tag};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// So many finished subscriptions are remembered, to tell a late wait from one that is a mistake.
pub(super) const REMEMBERED: usize = 1024;

/// A message of this size first waits for room for those before it.
const WORTH_CATCHING_UP: usize = 16 << 10;

/// Memory of the program's, which it leaves alone until the data has come.
#[derive(Clone, Copy)]
pub(super) struct Buffer {
    pub address: usize,
    pub bytes: usize,
}

impl Buffer {
    pub fn write(self, at: usize, data: &[u8]) {
        assert!(at + data.len() <= self.bytes);
        if !data.is_empty() {
            // SAFETY: whoever posted the buffer vouches for it, and the data is the library's own.
            unsafe {
                farside_sys::copy::bytes((self.address + at) as _, data.as_ptr(), data.len())
            };
        }
    }
}

/// A receive that is waiting.
pub(super) struct Posted {
    pub pe: u32,
    pub tag: Tag,
    pub buffer: Buffer,
    pub is_done: bool,
}

/// A packet of which more frames are to come.
struct Assembly {
    packet: Packet,
    total: usize,
    data: Vec<u8>,
    /// Where the payload goes instead, and how much of it has.
    direct: Option<(Buffer, usize)>,
}

pub(super) struct Engine {
    pub generation: u32,
    pub wire: Wire,
    pub desk: Desk,
}

/// All but the wire.
pub(super) struct Desk {
    pub runtime: &'static Runtime,
    pub exchange: Exchange,
    pub posted: Vec<Posted>,
    pub subscriptions: BTreeMap<Tag, Vec<Buffer>>,
    /// Values that did not fit a subscription, with their size and the buffer's.
    pub misfits: BTreeMap<Tag, [usize; 2]>,
    /// Digests of the latest tags subscribed to.
    pub subscribed: VecDeque<u64>,
    pub counts: Counts,
    pub prologue: Prologue,
    pub keeping: Keeping,
    pub layer: Option<farside_proto::messages::Layer>,
    assemblies: Vec<Option<Assembly>>,
    /// The PEs that died before a payload was fetched. What they sent after it is lost too.
    severed: Vec<u32>,
}

impl std::ops::Deref for Engine {
    type Target = Desk;

    fn deref(&self) -> &Desk {
        &self.desk
    }
}

impl std::ops::DerefMut for Engine {
    fn deref_mut(&mut self) -> &mut Desk {
        &mut self.desk
    }
}

pub(super) fn explain(fault: Fault) -> Box<Error> {
    Box::new(Error::Argument(fault.to_string()))
}

impl Engine {
    #[cold]
    pub fn renew<'a>(
        slot: &'a mut Option<Self>,
        runtime: &'static Runtime,
        generation: u32,
    ) -> &'a mut Self {
        let (me, pes) = (runtime.process.pe, runtime.process.pes);
        server::summon(runtime.process);
        let desk = Desk {
            runtime,
            exchange: Exchange::new(me, pes, is_logging()),
            posted: Vec::new(),
            subscriptions: BTreeMap::new(),
            misfits: BTreeMap::new(),
            subscribed: VecDeque::new(),
            counts: Counts::new(pes),
            prologue: Prologue::Over(Default::default()),
            keeping: Keeping::default(),
            layer: None,
            assemblies: (0..pes).map(|_| None).collect(),
            severed: Vec::new(),
        };
        slot.insert(Self {
            generation,
            wire: Wire::new(runtime, generation),
            desk,
        })
    }

    /// Takes what has come and sends what has room. Says whether anything moved.
    #[inline]
    pub fn progress(&mut self, first: Option<u32>) -> Result<bool> {
        let has_read = self.wire.drain(first, |frame| self.desk.on_frame(frame))?;
        let has_written = self.flush()?;
        if has_read {
            // It may have been for another thread.
            doors().1.bed.wake();
        }
        Ok(has_read || has_written)
    }

    #[inline]
    pub fn flush(&mut self) -> Result<bool> {
        match self.exchange.is_flushed() {
            true => Ok(false),
            false => self.flush_queues(None),
        }
    }

    /// It may wait for room on the way to one PE, for so long.
    fn flush_queues(&mut self, patience: Option<(u32, Duration)>) -> Result<bool> {
        let (me, mut has_moved) = (self.runtime.process.pe, false);
        loop {
            let (wire, mut own) = (&mut self.wire, Vec::new());
            has_moved |= self.desk.exchange.flush(|pe, rest: Remainder| {
                if pe == me {
                    let mut data = vec![0; rest.shape.total()];
                    rest.shape.read(rest.block, 0, &mut data);
                    own.extend(rest.packet.map(|&packet| (packet, data)));
                } else if !recovery::is_dead(pe) || wire.has_lent_to(pe) {
                    let patience = patience.filter(|it| it.0 == pe).unwrap_or_default().1;
                    return wire.carry(pe, rest, Source::Queue(patience));
                }
                Some(rest.shape.total())
            });
            if let Some(failure) = self.wire.failure.take() {
                return Err(failure);
            }
            if own.is_empty() {
                return Ok(has_moved);
            }
            for (packet, data) in own {
                self.on_packet(me, packet, data)?;
            }
        }
    }

    /// Sends what is queued, as far as there is room.
    #[inline]
    pub fn dispatch(&mut self) -> Result<()> {
        if self.flush()? {
            doors().1.bed.wake();
        }
        self.hand_over();
        Ok(())
    }

    /// Leaves whatever has found no room to the library's thread.
    #[inline]
    pub fn hand_over(&self) {
        if !self.exchange.is_flushed() {
            doors().1.bell.ring();
        }
    }

    #[inline]
    pub fn send(&mut self, pe: u32, tag: &Tag, data: &[u8]) -> Result<()> {
        if self.prologue.is_repeating() {
            return Ok(());
        }
        if pe == self.runtime.process.pe {
            doors().1.bed.wake();
        }
        let patience = patience_for(data.len());
        // Otherwise a stream that has once fallen behind would be copied for good.
        if data.len() >= WORTH_CATCHING_UP && !self.exchange.is_flushed() {
            self.flush_queues(Some((pe, patience)))?;
        }
        let carrier = |pe, rest: Remainder| self.wire.carry(pe, rest, Source::Program(patience));
        (self.desk.exchange.send(pe, tag, data, carrier)).map_err(explain)?;
        self.dispatch()
    }
}

impl Desk {
    /// Says whether the frame has completed a receive.
    #[inline]
    fn on_frame(&mut self, frame: Frame) -> Result<bool> {
        let Frame { pe, payload, .. } = frame;
        if self.severed.contains(&pe) {
            return Ok(false);
        }
        if let Some((packet, total)) = &frame.opening
            && *total == payload.len()
            && !frame.is_voucher
            && let Some(place) = self.place_for(pe, packet, *total)
        {
            self.posted[place].buffer.write(0, payload);
            self.end_receive(place);
            return Ok(true);
        }
        self.assemble(frame)
    }

    #[inline]
    fn end_receive(&mut self, place: usize) {
        let posted = &mut self.posted[place];
        posted.is_done = true;
        self.exchange.on_message_taken(posted.pe, &posted.tag);
    }

    /// Has the rest of a message that has begun to arrive go straight to its receive.
    pub fn redirect(&mut self, pe: u32) {
        if let Some(Assembly {
            packet,
            total,
            direct: None,
            ..
        }) = &self.assemblies[pe as usize]
            && let Some(place) = self.place_for(pe, packet, *total)
            && let Some(assembly) = &mut self.assemblies[pe as usize]
        {
            let (buffer, start) = (
                self.posted[place].buffer,
                std::mem::take(&mut assembly.data),
            );
            buffer.write(0, &start);
            assembly.direct = Some((buffer, start.len()));
        }
    }

    fn assemble(&mut self, frame: Frame) -> Result<bool> {
        let Frame { pe, payload, .. } = frame;
        let mut assembly = match frame.opening {
            Some((packet, total)) => {
                let place = self.place_for(pe, &packet, total);
                let direct = place.map(|place| self.posted[place].buffer);
                Assembly {
                    packet,
                    total,
                    data: Vec::with_capacity(if direct.is_some() { 0 } else { total }),
                    direct: direct.map(|buffer| (buffer, 0)),
                }
            }
            None => match self.assemblies[pe as usize].take() {
                Some(assembly) => assembly,
                None => return Ok(false),
            },
        };
        let arrived = match &mut assembly.direct {
            direct if frame.is_voucher => {
                let (total, data) = (assembly.total, &mut assembly.data);
                let start = direct.map_or(data.as_mut_ptr(), |(it, _)| it.address as *mut u8);
                let target = std::ptr::slice_from_raw_parts_mut(start, total);
                // SAFETY: the buffer or the vector has room for the payload, and success fills it.
                unsafe {
                    if !loans::redeem(self.runtime, pe, payload, target) {
                        // A network card may still write to it.
                        std::mem::forget(assembly);
                        self.severed.push(pe);
                        return Ok(false);
                    }
                    data.set_len(if direct.is_some() { 0 } else { total });
                }
                total
            }
            Some((buffer, arrived)) => {
                buffer.write(*arrived, payload);
                *arrived += payload.len();
                *arrived
            }
            None => {
                assembly.data.extend_from_slice(payload);
                assembly.data.len()
            }
        };
        if arrived < assembly.total {
            self.assemblies[pe as usize] = Some(assembly);
            return Ok(false);
        }
        if let (Some(_), Packet::Message(tag)) = (assembly.direct, &assembly.packet) {
            self.place_of(pe, tag).inspect(|&it| self.end_receive(it));
            return Ok(true);
        }
        self.on_packet(pe, assembly.packet, assembly.data)
            .map(|()| false)
    }

    #[inline]
    pub fn place_of(&self, pe: u32, tag: &Tag) -> Option<usize> {
        (self.posted.iter()).position(|posted| posted.pe == pe && posted.tag == *tag)
    }

    /// The receive that waits for just this packet.
    #[inline]
    fn place_for(&self, pe: u32, packet: &Packet, total: usize) -> Option<usize> {
        let Packet::Message(tag) = packet else {
            return None;
        };
        let fits = |posted: &Posted| !posted.is_done && posted.buffer.bytes == total;
        self.place_of(pe, tag).filter(|&it| fits(&self.posted[it]))
    }

    /// Takes a buffer back from a receive that has failed. What had arrived in it is kept.
    pub fn cancel(&mut self, pe: u32, tag: &Tag) {
        self.place_of(pe, tag).map(|it| self.posted.swap_remove(it));
        if let Some(assembly) = &mut self.assemblies[pe as usize]
            && assembly.packet == Packet::Message(*tag)
            && let Some((buffer, arrived)) = assembly.direct.take()
        {
            // SAFETY: the receive has yet to return, and so much of its buffer has been written.
            let start = unsafe { std::slice::from_raw_parts(buffer.address as *const u8, arrived) };
            assembly.data.extend_from_slice(start);
        }
    }

    fn on_packet(&mut self, pe: u32, packet: Packet, data: Vec<u8>) -> Result<()> {
        if let Packet::Keep(_) | Packet::Kept(_) | Packet::Recall | Packet::Recalled = packet {
            return self.on_keeping_packet(pe, packet, data);
        }
        if packet == Packet::Layer {
            return self.on_word(pe, &data);
        }
        let arrival = self.exchange.on_packet(pe, packet, data);
        // After a crash the program may have left the frames that hold its buffers.
        if let Arrival::Value(tag, data) = arrival.map_err(explain)?
            && !recovery::is_broken()
        {
            self.prologue.record(None, &tag, &data);
            for buffer in self.subscriptions.remove(&tag).unwrap_or_default() {
                self.deliver(&tag, buffer, &data);
            }
        }
        Ok(())
    }

    pub fn deliver(&mut self, tag: &Tag, buffer: Buffer, data: &[u8]) {
        if buffer.bytes == data.len() {
            buffer.write(0, data);
        } else {
            self.misfits.insert(*tag, [data.len(), buffer.bytes]);
        }
    }

    pub fn on_restart(&mut self, pe: u32) -> Result<()> {
        self.assemblies[pe as usize] = None;
        self.severed.retain(|&other| other != pe);
        self.exchange.on_restart(pe);
        self.resume_keeping(pe)
    }
}
