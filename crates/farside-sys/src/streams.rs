//! The parts of a node's file that carry tagged messages between its PEs. A writer that dies at any
//! instruction leaves them whole, for its replacement.

use crate::bed::Bed;
use crate::bell::Bell;
use crate::cpu::LINE;
use crate::job::{MAX_PES_PER_NODE, Node};
use crate::mapping::{Mapping, page_size};
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

// These lie above all of `layout`.
const DOORS: u64 = 1 << 61;
const RINGS: u64 = DOORS + (1 << 30);
const RING_SPAN: u64 = 1 << 20;
pub(crate) const END: u64 = DOORS + (1 << 45);

const WORD: usize = 8;
/// In place of a length: the next frame is at the start.
const WRAP: u64 = u64::MAX;

/// Where a PE is told of its neighbours' frames.
#[repr(C, align(128))]
pub struct Door {
    /// Where the program's threads sleep.
    pub bed: Bed,
    /// Wakes the thread that serves the PE's messages.
    pub bell: Bell,
    /// Changes when a seat joins `callers`, who have rings to this one.
    pub introductions: AtomicU32,
    callers: [AtomicU64; MAX_PES_PER_NODE as usize / 64],
}

impl Door {
    pub fn introduce(&self, seat: u32) {
        self.callers[seat as usize / 64].fetch_or(1 << (seat % 64), SeqCst);
        self.introductions.fetch_add(1, SeqCst);
    }

    pub fn knows(&self, seat: u32) -> bool {
        self.callers[seat as usize / 64].load(SeqCst) >> (seat % 64) & 1 != 0
    }
}

#[repr(C, align(128))]
struct Head {
    /// Where the reader's next frame is. Positions only grow.
    position: AtomicU64,
    writer_waits: AtomicBool,
}

/// One end of a queue of frames from one seat to another. A frame follows its length, which is
/// stored last, and is followed by a zero.
pub struct Ring {
    mapping: Mapping,
    capacity: usize,
    /// This end's next frame.
    position: u64,
    /// The reader's position, when the writer last looked.
    head: u64,
    /// A later position at which the writer has put a zero already.
    cleared: u64,
}

impl Ring {
    fn head(&self) -> &Head {
        // SAFETY: the mapping starts with it, and it is all atomics.
        unsafe { &*(self.mapping.start() as *const Head) }
    }

    #[inline(always)]
    fn offset(&self, position: u64) -> usize {
        position as usize & (self.capacity - 1)
    }

    #[inline(always)]
    fn address(&self, position: u64) -> usize {
        self.mapping.start() + size_of::<Head>() + self.offset(position)
    }

    #[inline(always)]
    fn length(&self, position: u64) -> &AtomicU64 {
        // SAFETY: positions are multiples of a line, within the mapping.
        unsafe { AtomicU64::from_ptr(self.address(position) as *mut u64) }
    }

    /// Where the frame after one of this length is.
    #[inline(always)]
    fn after(&self, position: u64, length: u64) -> u64 {
        match length {
            WRAP => position + (self.capacity - self.offset(position)) as u64,
            _ => position + (length + WORD as u64).next_multiple_of(LINE as u64),
        }
    }

    /// The longest frame. It is short, so that the reader copies one while the next is written.
    pub fn frame_limit(&self) -> usize {
        (self.capacity / 4).min(16 << 10) - WORD
    }

    /// Lets `fill` write a frame of so many `bytes`. Says whether there was room.
    #[inline(always)]
    pub fn write(&mut self, bytes: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        assert!((1..=self.frame_limit()).contains(&bytes));
        let wraps = self.offset(self.position) + WORD + bytes > self.capacity;
        let start = match wraps {
            true => self.after(self.position, WRAP),
            false => self.position,
        };
        let next = self.after(start, bytes as u64);
        let end = next + 2 * LINE as u64;
        if end - self.head > self.capacity as u64 {
            self.head = self.head().position.load(Acquire);
            if end - self.head > self.capacity as u64 {
                return false;
            }
        }
        let room = (self.address(start) + WORD) as *mut u8;
        // SAFETY: the room is within the ring, and the reader has left it.
        fill(unsafe { std::slice::from_raw_parts_mut(room, bytes) });
        if next != self.cleared {
            self.length(next).store(0, Relaxed);
        }
        self.length(start).store(bytes as u64, Release);
        if wraps {
            self.length(self.position).store(WRAP, Release);
        }
        // A frame of one line then touches no other, so the reader can't take that back halfway.
        (self.position, self.cleared) = (next, next + LINE as u64);
        self.length(self.cleared).store(0, Relaxed);
        true
    }

    /// Asks the reader to ring once it has made room. Try again after this.
    pub fn await_room(&self) {
        self.head().writer_waits.store(true, SeqCst);
    }

    /// For the reader.
    #[inline(always)]
    pub fn has_frame(&self) -> bool {
        self.length(self.position).load(Relaxed) != 0
    }

    /// Shows `take` the next frame, if there is one, and passes it if that returns true.
    #[inline(always)]
    pub fn read(&mut self, take: impl FnOnce(&[u8]) -> bool) -> bool {
        let (mut start, mut length) = (self.position, self.length(self.position).load(Acquire));
        if length == WRAP {
            start = self.after(start, WRAP);
            length = self.length(start).load(Acquire);
        }
        if length == 0 {
            return false;
        }
        assert!(length <= (self.capacity - self.offset(start) - WORD) as u64);
        let frame = (self.address(start) + WORD) as *const u8;
        // SAFETY: the frame is within the ring, and the writer leaves it alone until it is passed.
        let is_taken = take(unsafe { std::slice::from_raw_parts(frame, length as usize) });
        if is_taken {
            self.position = self.after(start, length);
            self.head().position.store(self.position, Release);
        }
        is_taken
    }

    /// After reading: whether to wake the writer. This may miss one that has just begun to wait.
    #[inline(always)]
    pub fn must_wake_writer(&self) -> bool {
        let waits = &self.head().writer_waits;
        waits.load(Relaxed) && waits.swap(false, SeqCst)
    }
}

impl Node {
    /// By seat. They stay mapped for good.
    pub fn doors(&self) -> io::Result<&'static [Door]> {
        let seats = self.seats().len();
        let mapping = Mapping::shared(self.memory(), DOORS, seats * size_of::<Door>(), 0)?;
        let first = std::mem::ManuallyDrop::new(mapping).start() as *const Door;
        // SAFETY: the mapping holds so many, which are all atomics, and is never unmapped.
        Ok(unsafe { std::slice::from_raw_parts(first, seats) })
    }

    /// The reading end of the ring between two seats.
    pub fn ring_to_read(&self, from: u32, to: u32) -> io::Result<Ring> {
        let capacity = match self.seats().len() {
            ..=16 => 256 << 10,
            _ => 32 << 10,
        };
        let start = RINGS + u64::from(to * MAX_PES_PER_NODE + from) * RING_SPAN;
        let mut ring = Ring {
            mapping: Mapping::shared(self.memory(), start, capacity + page_size(), 0)?,
            capacity,
            position: 0,
            head: 0,
            cleared: 0,
        };
        ring.position = ring.head().position.load(Acquire);
        ring.head = ring.position;
        Ok(ring)
    }

    /// The writing end, after whatever an earlier incarnation wrote.
    pub fn ring_to_write(&self, from: u32, to: u32) -> io::Result<Ring> {
        let mut ring = self.ring_to_read(from, to)?;
        while let length @ 1.. = ring.length(ring.position).load(Acquire) {
            ring.position = ring.after(ring.position, length);
        }
        Ok(ring)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_keeps_its_frames_through_laps_and_new_ends() {
        let node = Node::create(&[0, 1]).unwrap();
        let size = |frame: usize| 1 + frame * 997 % [16_000, 70, 70][frame % 3];
        let (mut written, mut read) = (0, 0);
        for lap in 0..50 {
            let mut writer = node.ring_to_write(0, 1).unwrap();
            while writer.write(size(written), |room| room.fill(written as u8)) {
                written += 1;
            }
            let mut reader = node.ring_to_read(0, 1).unwrap();
            for _ in 0..(written - read).min(lap) {
                assert!(reader.read(|frame| frame == vec![read as u8; size(read)]));
                read += 1;
            }
        }
        let mut reader = node.ring_to_read(0, 1).unwrap();
        while reader.read(|frame| frame == vec![read as u8; size(read)]) {
            read += 1;
        }
        assert!(read > 500 && read == written && !reader.has_frame());
    }
}
