//! A message's form in a ring or a packet: a head, the arguments, and the aligned payload.

use crate::error::{Error, Result};

/// GASNet has 16, and a long message adds its address and length.
pub const MAX_ARGUMENTS: usize = 20;
pub const MAX_PAYLOAD: usize = 32 << 10;

/// Records and their payloads start at multiples of this.
pub(super) const UNIT: usize = size_of::<u128>();
pub(super) const MAX_RECORD: usize = payload_offset(MAX_ARGUMENTS) + MAX_PAYLOAD;

const fn payload_offset(arguments: usize) -> usize {
    (size_of::<Head>() + 4 * arguments).next_multiple_of(UNIT)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message<'a> {
    pub handler: u16,
    /// Whatever the sender wants to say of the message's form.
    pub kind: u8,
    /// At most [`MAX_ARGUMENTS`].
    pub arguments: &'a [u32],
    /// At most [`MAX_PAYLOAD`] bytes.
    pub payload: &'a [u8],
}

impl Message<'_> {
    /// An empty message.
    #[inline(always)]
    pub const fn new(handler: u16) -> Self {
        Self {
            handler,
            kind: 0,
            arguments: &[],
            payload: &[],
        }
    }

    #[inline(always)]
    pub(super) fn check(&self) -> Result<()> {
        let is_valid = self.payload.len() <= MAX_PAYLOAD
            && self.arguments.len() <= MAX_ARGUMENTS
            && (1..super::numbers::RUST.end).contains(&self.handler);
        if is_valid { Ok(()) } else { self.refuse() }
    }

    #[cold]
    fn refuse(self) -> Result<()> {
        Error::argument(match (self.payload.len(), self.arguments.len()) {
            (bytes, _) if bytes > MAX_PAYLOAD => format!(
                "the payload is {bytes} bytes, but an active message carries at most {MAX_PAYLOAD}"
            ),
            (_, count) if count > MAX_ARGUMENTS => format!(
                "there are {count} arguments, but an active message carries at most {MAX_ARGUMENTS}"
            ),
            _ => format!("no handler can have the number {}", self.handler),
        })
    }

    #[inline(always)]
    pub(super) fn head(&self) -> Head {
        Head(
            u64::from(self.handler)
                | u64::from(self.kind) << 16
                | (self.arguments.len() as u64) << 24
                | (self.payload.len() as u64) << 32,
        )
    }

    /// Writes all of the record but its head.
    ///
    /// # Safety
    /// `record` must be aligned, and have room for the length in the head.
    #[inline(always)]
    pub(super) unsafe fn write_body(&self, record: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe {
            let arguments = record.add(size_of::<Head>()).cast::<u32>();
            for (index, &argument) in self.arguments.iter().enumerate() {
                // Volatile, or this becomes a call to `memcpy`.
                arguments.add(index).write_volatile(argument);
            }
            if !self.payload.is_empty() {
                record
                    .add(payload_offset(self.arguments.len()))
                    .copy_from_nonoverlapping(self.payload.as_ptr(), self.payload.len());
            }
        }
    }
}

/// Never zero, since no handler has that number.
#[derive(Clone, Copy)]
pub(super) struct Head(pub u64);

impl Head {
    #[inline(always)]
    pub fn handler(self) -> u16 {
        self.0 as u16
    }

    #[inline(always)]
    fn arguments(self) -> usize {
        usize::from((self.0 >> 24) as u8)
    }

    #[inline(always)]
    pub fn payload_len(self) -> usize {
        (self.0 >> 32) as usize
    }

    #[inline(always)]
    pub fn record_len(self) -> usize {
        payload_offset(self.arguments()) + self.payload_len().next_multiple_of(UNIT)
    }

    pub fn is_valid(self) -> bool {
        self.arguments() <= MAX_ARGUMENTS && self.payload_len() <= MAX_PAYLOAD
    }
}

/// A whole record, somewhere in memory.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub head: Head,
    pub start: *mut u8,
}

impl Record {
    #[inline(always)]
    pub fn handler(self) -> u16 {
        self.head.handler()
    }

    #[inline(always)]
    pub fn payload(self) -> *mut u8 {
        self.start
            .wrapping_add(payload_offset(self.head.arguments()))
    }

    /// # Safety
    /// The record must stay in place, unchanged, for the lifetime.
    #[inline(always)]
    pub unsafe fn message<'a>(self) -> Message<'a> {
        // SAFETY: the head describes the record, and the caller vouches for the lifetime.
        unsafe {
            let arguments = self.start.add(size_of::<Head>()).cast();
            Message {
                handler: self.handler(),
                kind: (self.head.0 >> 16) as u8,
                arguments: std::slice::from_raw_parts(arguments, self.head.arguments()),
                payload: std::slice::from_raw_parts(self.payload(), self.head.payload_len()),
            }
        }
    }
}

/// A private queue of records, which enter and leave whole or in pieces of whole units.
#[derive(Default)]
pub(super) struct Queue {
    units: Vec<u128>,
    taken: usize,
}

impl Queue {
    /// An empty queue keeps no more memory than this.
    const KEPT_UNITS: usize = 4096 / UNIT;

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    #[inline]
    pub fn push(&mut self, message: &Message) {
        let (head, end) = (message.head(), self.units.len());
        self.units.resize(end + head.record_len() / UNIT, 0);
        let record = self.units[end..].as_mut_ptr().cast::<u8>();
        // SAFETY: the queue has just grown by the record's length.
        unsafe {
            record.cast::<u64>().write(head.0);
            message.write_body(record);
        }
    }

    #[inline]
    pub fn push_piece(&mut self, piece: &[u8]) {
        let (units, _) = piece.as_chunks::<UNIT>();
        self.units
            .extend(units.iter().map(|&unit| u128::from_ne_bytes(unit)));
    }

    /// At most `most` bytes from the front.
    #[inline]
    pub fn piece(&self, most: usize) -> &[u8] {
        let bytes: &[u8] = bytemuck::cast_slice(&self.units[self.taken..]);
        &bytes[..bytes.len().min(most)]
    }

    /// The first record, if all of it is here.
    #[inline]
    pub fn front(&mut self) -> Option<Record> {
        let rest = &mut self.units[self.taken..];
        let head = Head(*rest.first()? as u64);
        (head.record_len() <= size_of_val(rest)).then_some(Record {
            head,
            start: rest.as_mut_ptr().cast(),
        })
    }

    #[inline]
    pub fn take(&mut self, bytes: usize) {
        self.taken += bytes / UNIT;
        if self.taken == self.units.len() {
            self.taken = 0;
            self.units.clear();
            self.units.shrink_to(Self::KEPT_UNITS);
        }
    }

    /// Moves all of `other` to the end.
    pub fn append(&mut self, other: &mut Self) {
        if self.is_empty() {
            return std::mem::swap(self, other);
        }
        self.compact();
        self.units.extend(&other.units[other.taken..]);
        other.take(other.piece(usize::MAX).len());
    }

    /// Frees the room of what has been taken, once that is most of a queue that never runs empty.
    pub fn compact(&mut self) {
        if self.taken > self.units.len() / 2 {
            self.units.drain(..std::mem::take(&mut self.taken));
        }
    }
}
