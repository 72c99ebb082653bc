//! What PEs on different nodes send each other.
//!
//! A packet is a [`Header`] and then either [`Request`]s or [`Reply`]s, end to end with no
//! padding. Each record is a head and a payload. Numbers are little-endian.

mod bytes;
mod code;
mod header;
mod reply;
mod request;

pub use header::{HEADER_LEN, Header};
pub use reply::Reply;
pub use request::Request;

use bytes::{Reader, cursor};
use thiserror::Error;

/// Changes whenever the format does.
pub const VERSION: u8 = 3;
/// No record's head is longer than this.
pub const MAX_HEAD_LEN: usize = 48;
/// Offsets travel in 48 bits.
pub const MAX_REGION_LEN: u64 = 1 << 48;

/// Why bytes could not be decoded.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum Malformed {
    #[error("a record runs past the end of its packet")]
    Truncated,
    #[error("a record holds an unknown code")]
    UnknownCode,
    #[error("the packet does not carry the job's secret")]
    WrongSecret,
}

/// A place in symmetric memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub region: u8,
    pub offset: u64,
}

impl Address {
    /// The address `bytes` further on.
    #[must_use]
    pub fn plus(self, bytes: i64) -> Self {
        Self {
            offset: self.offset.wrapping_add_signed(bytes),
            ..self
        }
    }

    #[inline(always)]
    fn with_code(self, code: u8) -> [u8; 8] {
        (u64::from(code) | u64::from(self.region) << 8 | self.offset << 16).to_le_bytes()
    }
}

/// The size of an atomic operation's word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Four = 4,
    Eight = 8,
}

/// What an atomic operation does. On four bytes, the operands' high halves are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    Fetch,
    Swap(u64),
    CompareSwap {
        expected: u64,
        new: u64,
    },
    Add(u64),
    And(u64),
    Or(u64),
    Xor(u64),
    /// Sets the bits of `mask` to those of `new`.
    MaskSwap {
        mask: u64,
        new: u64,
    },
}

/// `count` blocks of `len` bytes whose starts are `stride` bytes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocks {
    pub len: u16,
    pub count: u16,
    pub stride: i64,
}

impl Blocks {
    /// Their total size.
    pub fn bytes(self) -> usize {
        usize::from(self.len) * usize::from(self.count)
    }
}

/// What RDMA needs to reach registered memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub key: u64,
    /// What the provider calls the first byte.
    pub start: u64,
}

impl Key {
    /// The length of an encoded key or refusal.
    pub const LEN: usize = 17;

    pub fn encode(key: Option<Self>) -> [u8; Self::LEN] {
        let mut bytes = [0; Self::LEN];
        if let Some(Self { key, start }) = key {
            bytes[0] = 1;
            bytes[1..9].copy_from_slice(&key.to_le_bytes());
            bytes[9..].copy_from_slice(&start.to_le_bytes());
        }
        bytes
    }

    pub fn decode(bytes: [u8; Self::LEN]) -> Option<Self> {
        let mut input = Reader(&bytes[1..]);
        let (key, start) = (input.u64().ok()?, input.u64().ok()?);
        (bytes[0] != 0).then_some(Self { key, start })
    }
}

/// The head of a request or a reply.
pub trait Record: Sized {
    /// Passes the encoded head to `out`, piece by piece.
    fn write(&self, out: &mut impl FnMut(&[u8]));

    /// How many bytes follow the head.
    fn payload_len(&self) -> usize;

    /// Takes the next record and its payload off the front of `body`.
    fn decode<'a>(body: &mut &'a [u8]) -> Result<(Self, &'a [u8]), Malformed>;

    #[inline(always)]
    fn head_len(&self) -> usize {
        let mut len = 0;
        self.write(&mut |piece| len += piece.len());
        len
    }

    /// The length of the head and the payload together.
    #[inline(always)]
    fn encoded_len(&self) -> usize {
        self.head_len() + self.payload_len()
    }

    /// Fills `out`, which is [`Record::head_len`] bytes long.
    #[inline(always)]
    fn encode(&self, out: &mut [u8]) {
        self.write(&mut cursor(out));
    }
}
