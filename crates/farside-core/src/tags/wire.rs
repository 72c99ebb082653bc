//! An ordered stream of frames to each PE: a ring on the node, and active messages beyond it.
//!
//! Nothing here waits for another PE's program, except briefly. A frame names the lives of both
//! ends, so that none outlasts either.

use super::arrivals::{self, HANDLER};
use super::doors;
use super::frame::{Frame, HEAD_BYTES, Head};
use super::loans::Loan;
use super::short::ShortHead;
use crate::error::{Error, Result};
use crate::link::{self, Impatient};
use crate::runtime::Runtime;
use farside_proto::tags::{Packet, Remainder, Shape, Tag};
use farside_sys::streams::Ring;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

/// Across nodes, the receiver fetches a payload of this size or more from where it is.
const LONG: usize = 128 << 10;
/// How long any send waits for a receiver that takes nothing, before it keeps a copy instead.
const PATIENCE: Duration = Duration::from_micros(30);
/// How often a receive looks at its ring before it lets go of the engine.
const GLANCES: u32 = 128;

/// A longer message is worth waiting for about as long as a copy of it would take.
pub(super) fn patience_for(bytes: usize) -> Duration {
    PATIENCE + Duration::from_nanos(bytes.min(4 << 20) as u64 / 2)
}

/// Where the payload of a packet is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// In the program's buffer. The send waits for room this long.
    Program(Duration),
    /// In the store, where it stays until all of it has left.
    Queue(Duration),
}

pub(super) struct Wire {
    runtime: &'static Runtime,
    /// By PE: its incarnation under local recovery, and otherwise the engine's generation.
    pub lives: Vec<u32>,
    /// By PE: its seat, if it is on this node.
    seats: Vec<Option<u32>>,
    /// By seat.
    writers: Vec<Option<Ring>>,
    /// Each with its PE and seat.
    readers: Vec<(u32, u32, Ring)>,
    introductions: u32,
    /// By PE: whether the packet that is leaving is urgent.
    urgencies: Vec<bool>,
    /// By PE: the first queued payload, which it has yet to fetch.
    loans: BTreeMap<u32, Loan>,
    /// The program's buffer, whose send must not return before it has been fetched.
    pub loan: Option<Loan>,
    scratch: Vec<u8>,
    /// Why a ring could not be mapped.
    pub failure: Option<Box<Error>>,
}

impl Wire {
    pub fn new(runtime: &'static Runtime, generation: u32) -> Self {
        let (pes, neighbours) = (runtime.process.pes as usize, runtime.process.node.seats());
        let mut seats = vec![None; pes];
        for (index, seat) in (0..).zip(neighbours) {
            seats[seat.pe.load(Relaxed) as usize] = Some(index);
        }
        Self {
            runtime,
            lives: vec![generation; pes],
            seats,
            writers: neighbours.iter().map(|_| None).collect(),
            readers: Vec::new(),
            introductions: 0,
            urgencies: vec![false; pes],
            loans: BTreeMap::new(),
            loan: None,
            scratch: Vec::new(),
            failure: None,
        }
    }

    /// A [carrier](farside_proto::tags::Carrier).
    #[inline(always)]
    pub fn carry(&mut self, pe: u32, rest: Remainder, source: Source) -> Option<usize> {
        let Shape {
            offset,
            bytes,
            count,
            ..
        } = rest.shape;
        if let (Some(Packet::Message(tag)), 1) = (rest.packet, count)
            && self.write_short(pe, tag, &rest.block[offset..][..bytes]) == Some(true)
        {
            return Some(bytes);
        }
        self.carry_in_frames(pe, rest, source)
    }

    #[inline(always)]
    fn short_head(&self, ends: [u32; 2], tag: &Tag) -> Option<ShortHead> {
        ShortHead::new(ends.map(|pe| self.lives[pe as usize]), tag)
    }

    /// Sends the message if it fits one frame, and there is room for that now.
    #[inline(always)]
    fn write_short(&mut self, pe: u32, tag: &Tag, data: &[u8]) -> Option<bool> {
        let head = self.short_head([self.runtime.process.pe, pe], tag)?;
        let (head, len) = (head.bytes(), head.bytes().len() + data.len());
        let Some(seat) = self.seats[pe as usize] else {
            let network = &link::current()?.network;
            let send = || network.send_active_now(pe as usize, HANDLER, &[head, data], &Impatient);
            return Some(len <= network.max_active_len() && send().is_ok());
        };
        let ring = self.writers[seat as usize].as_mut()?;
        let is_sent = len <= ring.frame_limit()
            && ring.write(len, |room| {
                // The reader is watching the first line, so that comes last.
                room[head.len()..].copy_from_slice(data);
                room[..head.len()].copy_from_slice(head);
            });
        doors().0[seat as usize].bed.wake();
        Some(is_sent)
    }

    #[inline(never)]
    fn carry_in_frames(&mut self, pe: u32, mut rest: Remainder, source: Source) -> Option<usize> {
        let (seat, total) = (self.seats[pe as usize], rest.shape.total());
        if let Some(packet) = rest.packet {
            self.urgencies[pe as usize] = !matches!(packet, Packet::Message(_));
        }
        let mut head = Head {
            is_urgent: self.urgencies[pe as usize],
            is_voucher: false,
            lives: [self.runtime.process.pe, pe].map(|pe| self.lives[pe as usize]),
            opening: rest.packet.map(|packet| (packet, total)),
        };
        let is_queued = matches!(source, Source::Queue(_));
        if seat.is_none() && total >= LONG && rest.shape.count == 1 {
            return self.lend(pe, head, &rest, is_queued);
        }
        let (mut sent, mut stuck_since) = (None, None);
        while sent != Some(total) {
            let bytes = match seat {
                Some(seat) => self.write_near(seat, &head, &rest),
                None => self.write_afar(pe, &head, &rest),
            };
            if let Some(bytes) = bytes {
                (head.opening, rest.sent, stuck_since) = (None, rest.sent + bytes, None);
                sent = Some(rest.sent);
            } else if !self.wait_for_room(seat, source, &mut stuck_since) {
                break;
            }
        }
        let is_stuck = is_queued && sent != Some(total);
        match seat {
            Some(seat) if is_stuck || head.is_urgent => {
                let ring = self.writers[seat as usize].as_ref().filter(|_| is_stuck);
                ring.inspect(|ring| ring.await_room());
                doors().0[seat as usize].bell.ring();
            }
            None if is_stuck => arrivals::await_activity(),
            _ => {}
        }
        sent
    }

    /// Waits for a moment, and says whether to try again.
    #[cold]
    #[expect(
        clippy::disallowed_methods,
        reason = "the engine is locked, and the send soon gives up and keeps a copy"
    )]
    fn wait_for_room(
        &self,
        seat: Option<u32>,
        source: Source,
        since: &mut Option<Instant>,
    ) -> bool {
        let (Source::Program(patience) | Source::Queue(patience)) = source;
        let waited = since.get_or_insert_with(Instant::now).elapsed();
        // If frames wait here too, then the receiver may well be waiting for this PE likewise.
        if waited >= patience || (waited > PATIENCE && self.has_frames()) {
            return false;
        }
        match (seat, link::current()) {
            (None, Some(link)) => _ = link.network.progress(),
            _ => std::hint::spin_loop(),
        }
        self.runtime.waiter.step_aside();
        true
    }

    fn has_frames(&self) -> bool {
        arrivals::has_any()
            || doors().1.introductions.load(Relaxed) != self.introductions
            || self.readers.iter().any(|(.., ring)| ring.has_frame())
    }

    /// Watches the ring from `pe` for a moment. If the next frame is the whole of this message, it
    /// fills `buffer`.
    #[inline(always)]
    #[expect(
        clippy::disallowed_methods,
        reason = "a few glances are cheaper than the wait loop, which follows"
    )]
    pub fn read_short(&mut self, pe: u32, tag: &Tag, buffer: &mut [u8]) -> bool {
        let head = self.short_head([pe, self.runtime.process.pe], tag);
        let reader = self.readers.iter_mut().find(|reader| reader.0 == pe);
        let (Some(head), Some((_, seat, ring))) = (&head, reader) else {
            return false;
        };
        if !self.runtime.waiter.pace.crowded {
            (0..GLANCES)
                .take_while(|_| !ring.has_frame())
                .for_each(|_| std::hint::spin_loop());
        }
        let is_taken = ring.read(|frame| {
            let data = frame.strip_prefix(head.bytes());
            let data = data.filter(|data| data.len() == buffer.len());
            data.map(|data| buffer.copy_from_slice(data)).is_some()
        });
        if is_taken && ring.must_wake_writer() {
            doors().0[*seat as usize].bell.ring();
        }
        is_taken
    }

    #[inline(always)]
    fn write_near(&mut self, seat: u32, head: &Head<&Packet>, rest: &Remainder) -> Option<usize> {
        if self.writers[seat as usize].is_none() {
            self.open_writer(seat);
        }
        let ring = self.writers[seat as usize].as_mut()?;
        let mut start = [0; HEAD_BYTES];
        let len = head.write(&mut start);
        let bytes = (rest.shape.total() - rest.sent).min(ring.frame_limit() - len);
        let has_room = ring.write(len + bytes, |room| {
            rest.shape.read(rest.block, rest.sent, &mut room[len..]);
            room[..len].copy_from_slice(&start[..len]);
        });
        has_room.then(|| {
            doors().0[seat as usize].bed.wake();
            bytes
        })
    }

    #[cold]
    fn open_writer(&mut self, seat: u32) {
        let process = self.runtime.process;
        match process.node.ring_to_write(process.index, seat) {
            Ok(ring) => self.writers[seat as usize] = Some(ring),
            Err(cause) => self.failure = Some(Error::system("map a ring for messages")(cause)),
        }
        doors().0[seat as usize].introduce(process.index);
    }

    /// A failed peer looks like one with no room, until the launcher has dealt with it.
    fn write_afar(&mut self, pe: u32, head: &Head<&Packet>, rest: &Remainder) -> Option<usize> {
        let (network, mut start) = (&link::current()?.network, [0; HEAD_BYTES]);
        let len = head.write(&mut start);
        let bytes = (rest.shape.total() - rest.sent).min(network.max_active_len() - len);
        let payload = if rest.shape.count == 1 {
            &rest.block[rest.shape.offset + rest.sent..][..bytes]
        } else {
            self.scratch.resize(bytes, 0);
            rest.shape.read(rest.block, rest.sent, &mut self.scratch);
            &self.scratch
        };
        let parts = [&start[..len], payload];
        let sent = network.send_active_now(pe as usize, HANDLER, &parts, &Impatient);
        sent.ok().map(|()| bytes)
    }

    /// Sends a voucher. A queued payload counts as sent once it has been fetched.
    #[inline(never)]
    fn lend(
        &mut self,
        pe: u32,
        mut head: Head<&Packet>,
        rest: &Remainder,
        is_queued: bool,
    ) -> Option<usize> {
        let total = rest.shape.total();
        if is_queued {
            arrivals::await_activity();
        }
        if head.opening.is_none() {
            if (self.loans.get_mut(&pe)).is_some_and(|loan| !loan.is_finished()) {
                return None;
            }
            self.loans.remove(&pe);
            return Some(total);
        }
        (head.is_voucher, head.is_urgent) = (true, is_queued);
        let mut start = [0; HEAD_BYTES];
        let len = head.write(&mut start);
        let bytes = &rest.block[rest.shape.offset..][..total];
        // SAFETY: the store or the program's send keeps the bytes until the loan has ended.
        let loan = Loan::start(|network| unsafe {
            network.send_voucher(pe as usize, HANDLER, &start[..len], bytes, &Impatient)
        })?;
        if is_queued {
            self.loans.insert(pe, loan);
            return Some(0);
        }
        self.loan = Some(loan);
        Some(total)
    }

    /// Whether `pe` may still read the first payload that is queued for it.
    pub fn has_lent_to(&self, pe: u32) -> bool {
        self.loans.contains_key(&pe)
    }

    /// For a PE that the network has abandoned.
    pub fn forget(&mut self, pe: u32) {
        self.loans.remove(&pe);
    }

    #[cold]
    fn meet_callers(&mut self) -> Result<()> {
        let (process, door) = (self.runtime.process, doors().1);
        self.introductions = door.introductions.load(Acquire);
        for (index, seat) in (0..).zip(process.node.seats()) {
            if door.knows(index) && self.readers.iter().all(|reader| reader.1 != index) {
                let ring = process.node.ring_to_read(index, process.index);
                let ring = ring.map_err(Error::system("map a ring for messages"))?;
                self.readers.push((seat.pe.load(Relaxed), index, ring));
            }
        }
        Ok(())
    }

    /// Gives `take` the frames that have come, those of `first` first, until it returns true. Says
    /// whether there were any.
    #[inline]
    pub fn drain(
        &mut self,
        first: Option<u32>,
        mut take: impl FnMut(Frame) -> Result<bool>,
    ) -> Result<bool> {
        if doors().1.introductions.load(Relaxed) != self.introductions {
            self.meet_callers()?;
        }
        let (lives, me) = (&self.lives, self.runtime.process.pe as usize);
        // Gives `None` for a frame of a life that this PE has yet to hear of.
        let mut open = |pe: u32, bytes: &[u8]| {
            let (ends, frame) = match Frame::parse(pe, bytes) {
                Ok(parts) => parts,
                Err(cause) => return Some(Err(Error::damaged(cause))),
            };
            match ends == [lives[pe as usize], lives[me]] {
                true => Some(take(frame)),
                false => (ends[0] <= lives[pe as usize]).then_some(Ok(false)),
            }
        };
        if let Some(place) = self.readers.iter().position(|it| Some(it.0) == first) {
            self.readers.swap(0, place);
        }
        let mut has_moved = false;
        for (pe, seat, ring) in &mut self.readers {
            let (mut outcome, mut frames) = (Ok(false), 0);
            // A sender that never pauses must not keep the lock from the program.
            while frames < 64
                && matches!(outcome, Ok(false))
                && ring.read(|bytes| open(*pe, bytes).map(|it| outcome = it).is_some())
            {
                frames += 1;
            }
            has_moved |= frames > 0;
            if frames > 0 && ring.must_wake_writer() {
                doors().0[*seat as usize].bell.ring();
            }
            if outcome? {
                return Ok(true);
            }
        }
        while let Some(pe) = arrivals::next(&mut self.scratch) {
            has_moved = true;
            // A new life is never heard before it is admitted.
            if let Some(true) = open(pe, &self.scratch).transpose()? {
                break;
            }
        }
        Ok(has_moved)
    }
}
