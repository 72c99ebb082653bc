//! A stream of records from one PE to another, through shared memory.
//!
//! Each word has one writer, so neither side needs an atomic instruction, and a PE that dies half
//! way through a record has simply not sent it. The sender clears the head after a record before it
//! sets the record's own. The receiver therefore polls the very line that the message comes in.

use super::record::{Head, MAX_RECORD, Message, Queue, Record, UNIT};
use crate::error::Result;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// In place of a handler: the next record is at the ring's start.
const WRAP: u16 = u16::MAX;
/// In place of a handler: the payload is the next piece of the sender's queue.
const PIECE: u16 = u16::MAX - 1;

pub(super) const SMALLEST: usize = 8 * UNIT;

/// Positions count bytes from the stream's start, and wrap.
#[derive(Clone, Copy)]
pub(super) struct Ring {
    start: usize,
    size: u32,
    /// The position before which the receiver has finished.
    consumed: &'static AtomicU32,
}

impl Ring {
    /// # Safety
    /// `size` bytes at `start` must stay mapped, and be zeros until the one sender writes to them.
    pub unsafe fn new(start: usize, size: usize, consumed: &'static AtomicU32) -> Self {
        assert!(size.is_power_of_two() && size >= SMALLEST && start.is_multiple_of(UNIT));
        Self {
            start,
            size: size as u32,
            consumed,
        }
    }

    #[inline(always)]
    fn at(&self, position: u32) -> *mut u8 {
        (self.start + (position & (self.size - 1)) as usize) as *mut u8
    }

    #[inline(always)]
    fn head(&self, position: u32) -> &AtomicU64 {
        // SAFETY: every position is a multiple of the unit, and the ring is mapped.
        unsafe { AtomicU64::from_ptr(self.at(position).cast()) }
    }

    #[inline(always)]
    fn left_before_end(&self, position: u32) -> u32 {
        self.size - (position & (self.size - 1))
    }

    /// The longest record for which an empty ring has room, wherever it starts.
    #[inline(always)]
    fn longest(&self) -> usize {
        self.size as usize / 2 - UNIT
    }
}

pub(super) struct Sender {
    ring: Ring,
    written: u32,
    /// What `consumed` was at the last look.
    consumed: u32,
    /// What has been accepted and found no room.
    queue: Queue,
}

impl Sender {
    pub fn new(ring: Ring) -> Self {
        Self {
            ring,
            written: 0,
            consumed: 0,
            queue: Queue::default(),
        }
    }

    /// Where a record of `len` bytes can go now.
    #[inline(always)]
    fn place(&mut self, len: usize) -> Option<u32> {
        let (len, left) = (len as u32, self.ring.left_before_end(self.written));
        let place = self.written.wrapping_add(if len > left { left } else { 0 });
        let end = place.wrapping_add(len + UNIT as u32);
        if end.wrapping_sub(self.consumed) > self.ring.size {
            self.consumed = self.ring.consumed.load(Acquire);
            if end.wrapping_sub(self.consumed) > self.ring.size {
                return None;
            }
        }
        Some(place)
    }

    #[inline(always)]
    fn write(&mut self, message: &Message) -> bool {
        let head = message.head();
        let Some(place) = self.place(head.record_len()) else {
            return false;
        };
        let (ring, end) = (self.ring, place.wrapping_add(head.record_len() as u32));
        ring.head(end).store(0, Relaxed);
        // SAFETY: the receiver has finished with this room, which does not cross the ring's end.
        unsafe { message.write_body(ring.at(place)) };
        ring.head(place).store(head.0, Release);
        if place != self.written {
            ring.head(self.written).store(WRAP.into(), Release);
        }
        self.written = end;
        true
    }

    /// Sends the message whole and now, or not at all.
    #[inline(always)]
    pub fn try_send(&mut self, message: &Message) -> bool {
        self.queue.is_empty() && self.write(message)
    }

    /// Whether the next message would be sent at once, or at least half a ring of it.
    #[inline(always)]
    pub fn has_room(&mut self) -> bool {
        self.queue.is_empty() && self.place(self.ring.longest().min(MAX_RECORD)).is_some()
    }

    /// Sends as much of the message as fits, and queues the rest. Returns whether all has left.
    #[inline(always)]
    pub fn send(&mut self, message: &Message) -> bool {
        self.try_send(message) || self.send_later(message)
    }

    #[cold]
    fn send_later(&mut self, message: &Message) -> bool {
        self.queue.compact();
        self.queue.push(message);
        self.flush();
        self.is_flushed()
    }

    pub fn is_flushed(&self) -> bool {
        self.queue.is_empty()
    }

    /// Sends what it can of the queue, and returns whether that was anything.
    pub fn flush(&mut self) -> bool {
        let (mut queue, before) = (std::mem::take(&mut self.queue), self.written);
        while !queue.is_empty() {
            let piece = Message {
                payload: queue.piece(self.ring.longest() - UNIT),
                ..Message::new(PIECE)
            };
            if !self.write(&piece) {
                break;
            }
            queue.take(piece.payload.len());
        }
        self.queue = queue;
        self.written != before
    }

    /// For a receiver that has died.
    pub fn discard(&mut self) {
        self.queue = Queue::default();
    }
}

/// The receiver's end. Any thread may look at it, but only one at a time may drain it.
pub(super) struct Receiver {
    ring: Ring,
    read: AtomicU32,
}

/// How a [`Receiver::drain`] went.
#[derive(Default)]
pub(super) struct Drained {
    /// Records were taken off the ring, so the sender has more room.
    pub any: bool,
    /// It stopped before the last one.
    pub more: bool,
}

impl Receiver {
    pub fn new(ring: Ring) -> Self {
        Self {
            ring,
            read: AtomicU32::new(0),
        }
    }

    #[inline(always)]
    pub fn has_news(&self) -> bool {
        self.ring.head(self.read.load(Relaxed)).load(Relaxed) != 0
    }

    /// Gives records to `handle` until that returns false, which leaves the record in place. It
    /// stops after a quarter of the ring, so that the sender can refill that meanwhile. `pieces`
    /// keeps what has come of records that were queued.
    #[inline(always)]
    pub fn drain(
        &self,
        pieces: &mut Queue,
        mut handle: impl FnMut(Record) -> Result<bool>,
    ) -> Result<Drained> {
        let (ring, first) = (self.ring, self.read.load(Relaxed));
        let mut read = first;
        let more = loop {
            if read.wrapping_sub(first) >= ring.size / 4 {
                break Ok(true);
            }
            let (head, start) = (Head(ring.head(read).load(Acquire)), ring.at(read));
            let record = Record { head, start };
            let outcome = match head.handler() {
                0 => break Ok(false),
                WRAP => {
                    read = read.wrapping_add(ring.left_before_end(read));
                    continue;
                }
                PIECE => Self::assemble(record, pieces, &mut handle),
                _ => handle(record),
            };
            if matches!(outcome, Ok(false)) {
                break Ok(true);
            }
            // A handler that fails is not run again.
            read = read.wrapping_add(head.record_len() as u32);
            if outcome.is_err() {
                break outcome;
            }
        };
        if read != first {
            self.read.store(read, Relaxed);
            ring.consumed.store(read, Release);
        }
        Ok(Drained {
            any: read != first,
            more: more?,
        })
    }

    /// A piece stays on the ring until all that it completes has been handled, so that whoever looks
    /// at the ring sees that there is work. Its kind says that it has been copied.
    #[cold]
    fn assemble(
        piece: Record,
        pieces: &mut Queue,
        handle: &mut dyn FnMut(Record) -> Result<bool>,
    ) -> Result<bool> {
        // SAFETY: the sender leaves the piece alone until it is consumed.
        unsafe {
            let message = piece.message();
            if message.kind == 0 {
                pieces.compact();
                pieces.push_piece(message.payload);
                let copied = Message { kind: 1, ..message }.head();
                AtomicU64::from_ptr(piece.start.cast()).store(copied.0, Relaxed);
            }
        }
        while let Some(record) = pieces.front() {
            let outcome = handle(record);
            if matches!(outcome, Ok(false)) {
                return outcome;
            }
            pieces.take(record.head.record_len());
            outcome?;
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use std::collections::VecDeque;

    #[derive(Clone, Debug)]
    enum Step {
        Send {
            arguments: usize,
            bytes: usize,
        },
        Flush,
        /// Handles at most so many.
        Drain(usize),
    }

    fn step() -> impl Strategy<Value = Step> {
        let bytes = prop_oneof![0..40usize, 0..3000usize];
        prop_oneof![
            (0..=16usize, bytes).prop_map(|(arguments, bytes)| Step::Send { arguments, bytes }),
            Just(Step::Flush),
            (0..6usize).prop_map(Step::Drain),
        ]
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), cases: 128, ..Config::default() })]

        #[test]
        fn every_message_arrives_once_and_in_order(
            size in (7..14u32).prop_map(|bits| 1usize << bits),
            steps in prop::collection::vec(step(), 0..80),
        ) {
            let mut memory = vec![0u128; size / UNIT];
            // Positions wrap soon.
            let origin = 0u32.wrapping_sub(size as u32);
            let consumed = Box::leak(Box::new(AtomicU32::new(origin)));
            // SAFETY: the memory outlives both ends.
            let ring = unsafe { Ring::new(memory.as_mut_ptr() as usize, size, consumed) };
            let mut sender = Sender { written: origin, consumed: origin, ..Sender::new(ring) };
            let receiver = Receiver { ring, read: origin.into() };
            let (mut pieces, mut expected) = (Queue::default(), VecDeque::new());
            let finish = [Step::Flush, Step::Drain(usize::MAX)].into_iter().cycle();
            let count = steps.len();
            for (serial, step) in steps.into_iter().chain(finish).enumerate() {
                if serial >= count && sender.is_flushed() && !receiver.has_news() {
                    break;
                }
                prop_assert!(serial < 1 << 16, "the stream is stuck");
                match step {
                    Step::Send { arguments, bytes } => {
                        let arguments: Vec<u32> = (serial as u32..).take(arguments).collect();
                        let payload: Vec<u8> = (serial..).take(bytes).map(|byte| byte as u8).collect();
                        sender.send(&Message { handler: 5, kind: 3, arguments: &arguments, payload: &payload });
                        expected.push_back((arguments, payload));
                    }
                    Step::Flush => _ = sender.flush(),
                    Step::Drain(mut allowed) => _ = receiver.drain(&mut pieces, |record| {
                        if allowed == 0 {
                            return Ok(false);
                        }
                        allowed -= 1;
                        let (arguments, payload) = &expected.pop_front().unwrap();
                        // SAFETY: the record is not used after this call.
                        let message = unsafe { record.message() };
                        assert_eq!(message, Message { handler: 5, kind: 3, arguments, payload });
                        assert!(record.payload().addr().is_multiple_of(UNIT));
                        Ok(true)
                    }).unwrap(),
                }
            }
            prop_assert!(expected.is_empty());
        }
    }
}
