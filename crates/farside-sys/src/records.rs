//! How a tool's records leave a PE: through a ring of bytes for each seat.
//!
//! The rings are in the node's file, so a record needs no flush and outlives its writer. A long
//! record travels in pieces, and one whose writer dies between them is dropped whole.

use crate::job::{Node, layout};
use crate::mapping::Mapping;
use crate::{futex, process};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;
use std::{io, ptr};

/// The rings follow the table, at a multiple of any page size.
const TABLE_BYTES: usize = 2 << 20;
/// A piece starts with a word that holds its length and these flags.
const HEADER: usize = 4;
const FIRST: u32 = 1 << 31;
const LAST: u32 = 1 << 30;
/// How often a blocked writer checks that its reader is alive.
const PATIENCE: Duration = Duration::from_millis(100);

/// A power of two, so that positions may wrap. A crowded node has smaller rings.
fn ring_bytes(seats: usize) -> usize {
    ((64 << 20) / seats.next_power_of_two()).clamp(64 << 10, 1 << 20)
}

#[repr(C, align(128))]
struct Line<T>(T);

/// Starts the table.
#[repr(C, align(128))]
struct Desk {
    /// The reader's process, or 0 if there is none.
    reader: AtomicU32,
    /// Changes when a writer wants the reader to wake.
    doorbell: AtomicU32,
}

/// One for each seat follows the desk.
#[repr(C)]
struct Cursors {
    written: Line<AtomicU32>,
    read: Line<AtomicU32>,
    is_blocked: Line<AtomicBool>,
}

struct Rings {
    mapping: Mapping,
    seats: usize,
    /// Of each ring.
    bytes: usize,
}

impl Rings {
    fn map(node: &Node) -> io::Result<Self> {
        let seats = node.seats().len();
        let bytes = ring_bytes(seats);
        let len = TABLE_BYTES + seats * bytes;
        Ok(Self {
            mapping: Mapping::shared(node.memory(), layout::RECORDS, len, 0)?,
            seats,
            bytes,
        })
    }

    fn desk(&self) -> &Desk {
        // SAFETY: the mapping starts with a desk, which is all atomics.
        unsafe { &*(self.mapping.start() as *const Desk) }
    }

    #[inline]
    fn cursors(&self, seat: usize) -> &Cursors {
        const MOST: usize = crate::job::MAX_PES_PER_NODE as usize;
        const { assert!(size_of::<Desk>() + MOST * size_of::<Cursors>() <= TABLE_BYTES) };
        assert!(seat < self.seats);
        let first = (self.mapping.start() + size_of::<Desk>()) as *const Cursors;
        // SAFETY: the table has room for every seat's cursors, which only atomics change.
        unsafe { &*first.add(seat) }
    }

    /// Where `len` bytes from `position` lie: up to the ring's end, and then from its start.
    #[inline]
    fn spans(&self, seat: usize, position: u32, len: usize) -> [(*mut u8, usize); 2] {
        assert!(seat < self.seats && len <= self.bytes);
        let ring = self.mapping.start() + TABLE_BYTES + seat * self.bytes;
        let at = position as usize & (self.bytes - 1);
        let before_end = len.min(self.bytes - at);
        [
            ((ring + at) as _, before_end),
            (ring as _, len - before_end),
        ]
    }
}

/// A PE's end of its ring. A seat has one at a time.
pub struct Writer {
    rings: Rings,
    seat: usize,
    written: u32,
    /// The reader has got at least this far.
    read: u32,
}

impl Writer {
    /// Carries on after the last piece that any predecessor in the seat wrote.
    pub fn open(node: &Node, seat: u32) -> io::Result<Self> {
        let (rings, seat) = (Rings::map(node)?, seat as usize);
        let cursors = rings.cursors(seat);
        Ok(Self {
            written: cursors.written.0.load(Acquire),
            read: cursors.read.0.load(Acquire),
            rings,
            seat,
        })
    }

    /// Adds a record of any length. This blocks while the ring is full, and drops the record if
    /// nobody reads the ring.
    #[inline]
    pub fn write(&mut self, record: &[u8]) {
        let (mut rest, mut flags) = (record, FIRST);
        loop {
            let (piece, after) = rest.split_at(rest.len().min(self.rings.bytes / 4));
            if after.is_empty() {
                flags |= LAST;
            }
            if !self.write_piece(piece, flags) || after.is_empty() {
                return;
            }
            (rest, flags) = (after, 0);
        }
    }

    #[inline]
    fn write_piece(&mut self, piece: &[u8], flags: u32) -> bool {
        let len = HEADER + piece.len();
        if !self.has_room(len) && !self.await_room(len) {
            return false;
        }
        let start = self.written;
        self.append(&(piece.len() as u32 | flags).to_ne_bytes());
        self.append(piece);
        let cursors = self.rings.cursors(self.seat);
        cursors.written.0.store(self.written, Release);
        // The reader naps between its rounds, and a fast writer would fill the ring meanwhile.
        let has_crossed_a_quarter = (start ^ self.written) as usize >= self.rings.bytes / 4;
        if has_crossed_a_quarter {
            self.ring_doorbell();
        }
        true
    }

    #[inline]
    fn append(&mut self, bytes: &[u8]) {
        let [(first, len), (second, more)] = self.rings.spans(self.seat, self.written, bytes.len());
        // SAFETY: the spans are in the ring and as long as `bytes`. The reader has left them.
        unsafe {
            if more == 0 {
                ptr::copy_nonoverlapping(bytes.as_ptr(), first, bytes.len());
            } else {
                ptr::copy_nonoverlapping(bytes.as_ptr(), first, len);
                ptr::copy_nonoverlapping(bytes[len..].as_ptr(), second, more);
            }
        }
        self.written = self.written.wrapping_add(bytes.len() as u32);
    }

    #[inline]
    fn has_room(&self, len: usize) -> bool {
        self.written.wrapping_sub(self.read) as usize + len <= self.rings.bytes
    }

    #[cold]
    fn await_room(&mut self, len: usize) -> bool {
        let cursors = self.rings.cursors(self.seat);
        loop {
            self.read = cursors.read.0.load(Acquire);
            if self.has_room(len) {
                return true;
            }
            if !process::is_alive(self.rings.desk().reader.load(Acquire)) {
                return false;
            }
            cursors.is_blocked.0.store(true, SeqCst);
            self.ring_doorbell();
            futex::sleep(&cursors.read.0, self.read, PATIENCE);
        }
    }

    #[cold]
    fn ring_doorbell(&self) {
        let doorbell = &self.rings.desk().doorbell;
        doorbell.fetch_add(1, Release);
        futex::wake_all(doorbell);
    }
}

/// The supervisor's end of all its node's rings. Once it is dropped, no writer blocks.
pub struct Reader {
    rings: Rings,
    /// By seat: the PE, and the first pieces of its next record.
    seats: Vec<(u32, Vec<u8>)>,
    batch: Vec<u8>,
    /// The doorbell before the last round.
    rung: u32,
}

impl Reader {
    /// Call this before any PE starts.
    pub fn open(node: &Node) -> io::Result<Self> {
        let rings = Rings::map(node)?;
        rings.desk().reader.store(std::process::id(), Release);
        let pes = node.seats().iter().map(|seat| seat.pe.load(Relaxed));
        Ok(Self {
            rings,
            seats: pes.map(|pe| (pe, Vec::new())).collect(),
            batch: Vec::new(),
            rung: 0,
        })
    }

    /// Goes round the rings once, and hands over each record that was there with its PE's number.
    pub fn drain(&mut self, mut take: impl FnMut(u32, &[u8])) {
        self.rung = self.rings.desk().doorbell.load(Acquire);
        for seat in 0..self.seats.len() {
            self.fetch(seat);
            let (pe, partial) = &mut self.seats[seat];
            let mut rest = self.batch.as_slice();
            while let Some((header, piece, after)) = split_piece(rest) {
                rest = after;
                if header & FIRST != 0 {
                    partial.clear();
                }
                if header & (FIRST | LAST) == FIRST | LAST {
                    take(*pe, piece);
                    continue;
                }
                partial.extend_from_slice(piece);
                if header & LAST != 0 {
                    take(*pe, &std::mem::take(partial));
                }
            }
        }
    }

    /// Sleeps for at most `limit`, unless some ring has been filling since the last round began.
    pub fn nap(&self, limit: Duration) {
        futex::sleep(&self.rings.desk().doorbell, self.rung, limit);
    }

    /// Moves a ring's contents to `batch`, where a PE's stray store can't change them.
    fn fetch(&mut self, seat: usize) {
        self.batch.clear();
        let cursors = self.rings.cursors(seat);
        let (read, written) = (
            cursors.read.0.load(Relaxed),
            cursors.written.0.load(Acquire),
        );
        if read == written {
            return;
        }
        let len = (written.wrapping_sub(read) as usize).min(self.rings.bytes);
        for (start, len) in self.rings.spans(seat, read, len) {
            // SAFETY: the span is in the ring, and the writer leaves it alone until `read` moves.
            let span = unsafe { std::slice::from_raw_parts(start, len) };
            self.batch.extend_from_slice(span);
        }
        cursors.read.0.store(written, SeqCst);
        if cursors.is_blocked.0.swap(false, SeqCst) {
            futex::wake_all(&cursors.read.0);
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.rings.desk().reader.store(0, Release);
    }
}

/// The first piece's header, the piece, and what follows.
fn split_piece(bytes: &[u8]) -> Option<(u32, &[u8], &[u8])> {
    let (header, rest) = bytes.split_first_chunk::<HEADER>()?;
    let header = u32::from_ne_bytes(*header);
    let (piece, after) = rest.split_at_checked((header & !(FIRST | LAST)) as usize)?;
    Some((header, piece, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(pe: u32, index: usize) -> Vec<u8> {
        let len = if index % 500 == 499 {
            1_500_000
        } else {
            index % 777
        };
        let mut bytes = vec![(index as u8) ^ (pe as u8); len];
        bytes
            .iter_mut()
            .step_by(251)
            .zip(0..)
            .for_each(|(byte, at): (_, u32)| *byte = at as u8);
        bytes
    }

    #[test]
    fn records_of_any_size_arrive_whole_and_in_order() {
        let node = Node::create(&[4, 5]).unwrap();
        let mut reader = Reader::open(&node).unwrap();
        std::thread::scope(|scope| {
            for seat in 0..2 {
                let mut writer = Writer::open(&node, seat).unwrap();
                scope.spawn(move || (0..3000).for_each(|at| writer.write(&record(4 + seat, at))));
            }
            let mut counts = [0; 2];
            while counts != [3000; 2] {
                reader.nap(Duration::from_millis(1));
                reader.drain(|pe, bytes| {
                    let count = &mut counts[pe as usize - 4];
                    assert!(bytes == record(pe, *count));
                    *count += 1;
                });
            }
        });
    }

    #[test]
    fn a_replacement_follows_the_last_whole_record() {
        let node = Node::create(&[0]).unwrap();
        let mut reader = Reader::open(&node).unwrap();
        let mut dying = Writer::open(&node, 0).unwrap();
        dying.write(b"old");
        dying.write_piece(b"half", FIRST);
        dying.append(b"unpublished");
        let long = vec![7; 300_000];
        Writer::open(&node, 0).unwrap().write(&long);
        let mut seen = Vec::new();
        reader.drain(|_, bytes| seen.push(bytes.to_vec()));
        assert!(seen == [b"old".to_vec(), long]);
    }

    #[test]
    fn a_writer_gives_up_when_its_reader_has_left() {
        let node = Node::create(&[0]).unwrap();
        drop(Reader::open(&node).unwrap());
        let mut writer = Writer::open(&node, 0).unwrap();
        writer.write(&vec![0; 3 << 20]);
        assert!(writer.written as usize <= writer.rings.bytes);
    }
}
