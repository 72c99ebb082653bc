//! The rings between the PEs of a node: one of requests and one of replies, each way.
//!
//! Every PE's incoming rings share a fixed budget, so they shrink as the node fills. A request is
//! handled only while there is room for its reply, and replies are always handled. So a PE that
//! polls while it waits for room is never part of a cycle.

use super::context::Context;
use super::post::{Post, Turn};
use super::record::{Message, Queue};
use super::ring::{self, Receiver, Ring, Sender};
use super::{Answer, Reply};
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::process::Process;
use crate::wait::Bed;
use farside_sys::biased::Biased;
use farside_sys::job::layout;
use farside_sys::mapping::{Mapping, page_size};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, Weak};

const BUDGET: usize = 4 << 20;
const LARGEST_RING: usize = 128 << 10;
/// The rings take the end of the era's arena.
const ROOM: usize = 5 << 30;
/// Up to this many PEs look at each of their rings. More have the senders ring a bell.
const MOST_POLLED: usize = 8;

const REQUESTS: usize = 0;
const REPLIES: usize = 1;

#[repr(C, align(128))]
struct Apart<T>(T);

/// The start of a PE's part. A bell and two positions for each sender follow, and then the rings.
#[repr(C)]
struct Door {
    bed: Apart<Bed>,
    /// Whether any bell has rung.
    rung: Apart<AtomicBool>,
    /// The PE's word in each of the last two rounds of a barrier.
    words: [Apart<AtomicU64>; 2],
}

/// This PE's way to a neighbour.
struct Outlet {
    sender: Sender,
    door: &'static Door,
    bell: Option<&'static AtomicBool>,
}

impl Outlet {
    #[inline(always)]
    fn announce(&self) {
        if let Some(bell) = self.bell {
            bell.store(true, Release);
            self.door.rung.0.store(true, Release);
        }
        self.door.bed.0.wake();
    }

    /// Returns whether all has left.
    #[inline(always)]
    fn send(&mut self, message: &Message) -> bool {
        let sent = self.sender.send(message);
        self.announce();
        sent
    }

    /// Returns whether anything left.
    fn flush(&mut self, is_dead: impl Fn() -> bool) -> bool {
        if self.sender.is_flushed() {
            return false;
        }
        let moved = self.sender.flush();
        if moved {
            self.announce();
        } else if is_dead() {
            self.sender.discard();
        }
        moved
    }
}

struct RequestOutlet {
    outlet: Outlet,
    /// Requests since the last ping.
    unconfirmed: u64,
}

struct ReplyOutlet<'a> {
    outlet: &'a mut Outlet,
    queued: &'a AtomicBool,
}

impl Reply for ReplyOutlet<'_> {
    #[inline]
    fn send(&mut self, message: &Message) -> Result<()> {
        if !self.outlet.send(message) {
            self.queued.store(true, Relaxed);
        }
        Ok(())
    }
}

struct Inlet {
    pe: u32,
    door: &'static Door,
    bell: &'static AtomicBool,
    receivers: [Receiver; 2],
}

/// What only the thread that runs handlers uses.
pub(super) struct Desk(Box<[(Outlet, [Queue; 2])]>);

pub(super) struct Rings {
    mapping: Arc<Mapping>,
    /// This PE's part of the mapping.
    part: std::ops::Range<usize>,
    door: &'static Door,
    inlets: Box<[Inlet]>,
    requests: Biased<Box<[RequestOutlet]>>,
    /// Whether any sender of each class has a queue.
    queued: [AtomicBool; 2],
}

struct Geometry {
    positions: usize,
    rings: usize,
    ring: usize,
    part: usize,
}

impl Geometry {
    fn new(seats: usize) -> Self {
        let positions = (size_of::<Door>() + seats).next_multiple_of(128);
        let rings = (positions + 2 * seats * size_of::<AtomicU32>()).next_multiple_of(page_size());
        let room = ROOM / seats / page_size() * page_size();
        let share = BUDGET.min(room - rings) / (2 * seats);
        let ring = (1 << share.ilog2()).clamp(ring::SMALLEST, LARGEST_RING);
        Self {
            positions,
            rings,
            ring,
            part: (rings + 2 * seats * ring).next_multiple_of(page_size()),
        }
    }
}

/// Eras take turns with the arenas, and so with these mappings, if the last one is still in use.
fn mapping_of(process: &Process, era: u32, len: usize) -> Result<Arc<Mapping>> {
    static BY_OFFSET: Mutex<BTreeMap<u64, Weak<Mapping>>> = Mutex::new(BTreeMap::new());
    let offset = layout::arena(era).end - ROOM as u64;
    let mut known = locked(&BY_OFFSET);
    known.retain(|_, mapping| mapping.strong_count() > 0);
    if let Some(mapping) = known.get(&offset).and_then(Weak::upgrade) {
        return Ok(mapping);
    }
    let mapping = Mapping::shared(process.node.memory(), offset, len, 0);
    let mapping = Arc::new(mapping.map_err(Error::system("map memory for active messages"))?);
    known.insert(offset, Arc::downgrade(&mapping));
    Ok(mapping)
}

impl Rings {
    /// Maps an era's rings, once. They must outlive the desk, and every call that uses them.
    pub fn map(process: &Process, era: u32) -> Result<(Self, Desk)> {
        let (seats, me) = (process.node.seats(), process.index as usize);
        let geometry = Geometry::new(seats.len());
        let mapping = mapping_of(process, era, seats.len() * geometry.part)?;
        let part = |seat: usize| mapping.start() + seat * geometry.part;
        // SAFETY: here and below, the geometry has room for these atomics, which start as zeros.
        let door = |seat| unsafe { &*(part(seat) as *const Door) };
        // SAFETY: as above.
        let bell = |from: usize, to| unsafe {
            &*((part(to) + size_of::<Door>() + from) as *const AtomicBool)
        };
        let ring = |from: usize, to, class: usize| {
            let (index, part) = (2 * from + class, part(to));
            // SAFETY: as above. Only the PE in seat `from` sends on this ring.
            unsafe {
                let consumed = &*((part + geometry.positions) as *const AtomicU32).add(index);
                let start = part + geometry.rings + index * geometry.ring;
                Ring::new(start, geometry.ring, consumed)
            }
        };
        let outlet = |to, class| Outlet {
            sender: Sender::new(ring(me, to, class)),
            door: door(to),
            bell: (seats.len() > MOST_POLLED).then(|| bell(me, to)),
        };
        let inlets = seats.iter().enumerate().map(|(from, seat)| Inlet {
            pe: seat.pe.load(Relaxed),
            door: door(from),
            bell: bell(from, me),
            receivers: [REQUESTS, REPLIES].map(|class| Receiver::new(ring(from, me, class))),
        });
        let requests = (0..seats.len()).map(|to| RequestOutlet {
            outlet: outlet(to, REQUESTS),
            unconfirmed: 0,
        });
        let desk = (0..seats.len()).map(|to| (outlet(to, REPLIES), Default::default()));
        let desk = Desk(desk.collect());
        let rings = Self {
            part: me * geometry.part..(me + 1) * geometry.part,
            door: door(me),
            inlets: inlets.collect(),
            requests: Biased::new(requests.collect()),
            queued: Default::default(),
            mapping,
        };
        Ok((rings, desk))
    }

    /// Gives this PE's part back to the system, once the era is over.
    pub fn discard(&self) {
        // SAFETY: nobody handles these rings' messages any more. A failure only wastes memory.
        let _ = unsafe { self.mapping.discard(self.part.clone()) };
    }

    pub fn range(&self) -> std::ops::Range<usize> {
        self.mapping.range()
    }

    /// Where this PE's threads sleep until a message comes, or room for one.
    pub fn bed(&self) -> &'static Bed {
        &self.door.bed.0
    }

    pub fn wake(&self, seat: usize) {
        self.inlets[seat].door.bed.0.wake();
    }

    #[inline(always)]
    pub fn word(&self, seat: usize, round: u32) -> &'static AtomicU64 {
        &self.inlets[seat].door.words[round as usize & 1].0
    }

    #[inline(always)]
    fn with_requests<T>(
        &self,
        context: &Context,
        body: impl FnOnce(&mut [RequestOutlet]) -> T,
    ) -> T {
        // SAFETY: no body in this file runs a handler or comes here again.
        unsafe { self.requests.with(context.mark(), |outlets| body(outlets)) }
    }

    /// Sends a request if it fits now, and returns how many there have been since the last ping.
    #[inline(always)]
    pub fn try_request(&self, context: &Context, seat: usize, message: &Message) -> Option<u64> {
        self.with_requests(
            context,
            #[inline(always)]
            |outlets| {
                let way = &mut outlets[seat];
                if !way.outlet.sender.try_send(message) {
                    return None;
                }
                way.outlet.announce();
                way.unconfirmed += 1;
                Some(way.unconfirmed)
            },
        )
    }

    /// Accepts a request if there is good room, or if `always`.
    pub fn offer(&self, context: &Context, seat: usize, message: &Message, always: bool) -> bool {
        self.with_requests(context, |outlets| {
            let way = &mut outlets[seat];
            let accepts = always || way.outlet.sender.has_room();
            if accepts {
                way.unconfirmed += 1;
                if !way.outlet.send(message) {
                    self.queued[REQUESTS].store(true, Relaxed);
                }
            }
            accepts
        })
    }

    pub fn is_flushed(&self, context: &Context, seat: usize) -> bool {
        self.with_requests(context, |outlets| outlets[seat].outlet.sender.is_flushed())
    }

    /// Sends `ping` after all requests since the last one, and returns the PEs that it went to.
    pub fn ping(&self, context: &Context, ping: &Message) -> Vec<u32> {
        self.with_requests(context, |outlets| {
            let mut pes = Vec::new();
            for (way, inlet) in outlets.iter_mut().zip(&self.inlets) {
                if std::mem::take(&mut way.unconfirmed) != 0 {
                    pes.push(inlet.pe);
                    if !way.outlet.send(ping) {
                        self.queued[REQUESTS].store(true, Relaxed);
                    }
                }
            }
            pes
        })
    }

    #[inline(always)]
    pub fn has_queued(&self) -> bool {
        self.queued[REQUESTS].load(Relaxed) | self.queued[REPLIES].load(Relaxed)
    }

    #[inline(always)]
    pub fn has_work(&self) -> bool {
        let has_news = match self.inlets.len() {
            ..=MOST_POLLED => self.inlets.iter().any(Inlet::has_news),
            _ => self.door.rung.0.load(Relaxed),
        };
        has_news || self.has_queued()
    }

    #[inline(always)]
    pub fn serve(&self, turn: &mut Turn, desk: &mut Desk) -> Result<()> {
        let has_bells = self.inlets.len() > MOST_POLLED;
        if has_bells {
            self.door.rung.0.swap(false, SeqCst);
        }
        if self.has_queued() {
            self.flush(turn, desk);
        }
        for (inlet, (outlet, pieces)) in self.inlets.iter().zip(&mut desk.0) {
            let has_news = match has_bells {
                true => inlet.bell.load(Acquire) && inlet.bell.swap(false, SeqCst),
                false => inlet.has_news(),
            };
            if has_news {
                let more = self.serve_one(turn, inlet, outlet, pieces);
                if has_bells && !matches!(more, Ok(false)) {
                    inlet.bell.store(true, Relaxed);
                    self.door.rung.0.store(true, Release);
                }
                more?;
            }
        }
        Ok(())
    }

    /// Returns whether messages remain.
    #[inline(always)]
    fn serve_one(
        &self,
        turn: &mut Turn,
        inlet: &Inlet,
        outlet: &mut Outlet,
        pieces: &mut [Queue; 2],
    ) -> Result<bool> {
        let replies = inlet.receivers[REPLIES].drain(&mut pieces[REPLIES], |record| {
            turn.deliver(inlet.pe, record, Answer::Impossible)
                .map(|()| true)
        })?;
        let requests = inlet.receivers[REQUESTS].drain(&mut pieces[REQUESTS], |record| {
            if !outlet.sender.has_room() {
                if !turn.post.is_dead(inlet.pe) {
                    return Ok(false);
                }
                outlet.sender.discard();
            }
            let queued = &self.queued[REPLIES];
            let answer = Answer::Open(&mut ReplyOutlet { outlet, queued });
            turn.deliver(inlet.pe, record, answer).map(|()| true)
        })?;
        if replies.any || requests.any {
            turn.note_activity();
            inlet.door.bed.0.wake();
        }
        Ok(replies.more || requests.more)
    }

    #[cold]
    fn flush(&self, turn: &mut Turn, desk: &mut Desk) {
        let post = turn.post;
        let replies = desk.0.iter_mut().map(|(outlet, _)| outlet);
        let mut moved = self.flush_class(post, REPLIES, replies);
        if self.queued[REQUESTS].load(Relaxed) {
            moved |= self.with_requests(turn.context, |outlets| {
                self.flush_class(
                    post,
                    REQUESTS,
                    outlets.iter_mut().map(|way| &mut way.outlet),
                )
            });
        }
        if moved {
            turn.note_activity();
        }
    }

    fn flush_class<'a>(
        &self,
        post: &Post,
        class: usize,
        outlets: impl Iterator<Item = &'a mut Outlet>,
    ) -> bool {
        let (mut moved, mut remains) = (false, false);
        for (outlet, inlet) in outlets.zip(&self.inlets) {
            moved |= outlet.flush(|| post.is_dead(inlet.pe));
            remains |= !outlet.sender.is_flushed();
        }
        self.queued[class].store(remains, Relaxed);
        moved
    }
}

impl Inlet {
    #[inline(always)]
    fn has_news(&self) -> bool {
        self.receivers.iter().any(Receiver::has_news)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rings_keep_to_their_budget_on_every_node() {
        for seats in 1..=farside_sys::job::MAX_PES_PER_NODE as usize {
            let geometry = Geometry::new(seats);
            assert!(2 * seats * geometry.ring <= BUDGET, "{seats}");
            assert!(seats * geometry.part <= ROOM, "{seats}");
        }
    }
}
