//! What PEs on different nodes send each other.
//!
//! A packet is a [`Header`] and then either [`Request`]s or [`Reply`]s, end to end with no
//! padding. Each record is a head and a payload. Numbers are little-endian.

use thiserror::Error;

/// Changes whenever the format does.
pub const VERSION: u8 = 3;
/// The length of an encoded [`Header`].
pub const HEADER_LEN: usize = 37;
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

/// The start of every packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub source: u32,
    /// Counts the packets from this source to this destination.
    pub sequence: u32,
    /// The number of the first packet from the destination that the source lacks.
    pub received: u32,
    /// The cost of all the destination's requests that the source has handled, modulo 2³².
    pub handled: u32,
    /// The cost of all the destination's letters that the source has taken, modulo 2³².
    pub taken: u32,
    /// The body holds requests, not replies.
    pub requests: bool,
    /// The source waits for a header in return.
    pub wants_answer: bool,
    /// The source is closing, and will make no more requests.
    pub goodbye: bool,
    /// Asks for the packets from `received` on again. Nothing else in such a header counts, and it
    /// takes no number itself.
    pub wants_repeats: bool,
}

impl Header {
    #[inline(always)]
    pub fn encode(&self, secret: u128) -> [u8; HEADER_LEN] {
        let mut bytes = [0; HEADER_LEN];
        let mut out = cursor(&mut bytes);
        out(&secret.to_le_bytes());
        for word in [
            self.source,
            self.sequence,
            self.received,
            self.handled,
            self.taken,
        ] {
            out(&word.to_le_bytes());
        }
        out(&[u8::from(self.requests)
            | u8::from(self.wants_answer) << 1
            | u8::from(self.goodbye) << 2
            | u8::from(self.wants_repeats) << 3]);
        drop(out);
        bytes
    }

    /// Who a packet claims to be from, which decides the secret that it must carry.
    #[inline(always)]
    pub fn claimed_source(packet: &[u8]) -> Option<u32> {
        Reader(packet.get(size_of::<u128>()..)?).u32().ok()
    }

    /// Splits a packet into its header and its body.
    #[inline(always)]
    pub fn decode(packet: &[u8], secret: u128) -> Result<(Self, &[u8]), Malformed> {
        let (head, body) = (packet.split_at_checked(HEADER_LEN)).ok_or(Malformed::Truncated)?;
        let mut input = Reader(head);
        if (input.u64()? ^ secret as u64) | (input.u64()? ^ (secret >> 64) as u64) != 0 {
            return Err(Malformed::WrongSecret);
        }
        let (source, sequence, received) = (input.u32()?, input.u32()?, input.u32()?);
        let (handled, taken) = (input.u32()?, input.u32()?);
        let flags = input.u8()?;
        if flags > 15 {
            return Err(Malformed::UnknownCode);
        }
        let header = Self {
            source,
            sequence,
            handled,
            taken,
            requests: flags & 1 != 0,
            wants_answer: flags & 2 != 0,
            goodbye: flags & 4 != 0,
            wants_repeats: flags & 8 != 0,
            received,
        };
        Ok((header, body))
    }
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

/// A record that costs credit. Those answered by [`Reply::Data`] are answered in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Put {
        at: Address,
        len: u16,
    },
    Get {
        at: Address,
        len: u16,
    },
    PutBlocks {
        at: Address,
        blocks: Blocks,
    },
    GetBlocks {
        at: Address,
        blocks: Blocks,
    },
    Atomic {
        at: Address,
        width: Width,
        atomic: Atomic,
        fetch: bool,
    },
    /// Asks for the [`Key`] of the piece of memory that holds `at`.
    Key {
        at: Address,
    },
    /// Asks for a [`Reply::Ready`] once the 32-bit word equals `value`.
    Watch {
        at: Address,
        value: u32,
        token: u32,
    },
    /// Draws a ticket from a lock, and asks for a [`Reply::Ready`] once it is served.
    Lock {
        at: Address,
        token: u32,
    },
    /// Takes a lock if it is free. The answer is one byte, which says whether it was.
    TryLock {
        at: Address,
    },
    /// Serves a lock's next ticket.
    Unlock {
        at: Address,
    },
    /// Answers a [`Request::Lock`] as a [`Reply::Ready`] would, but only once the requests before it
    /// are done.
    Grant {
        token: u32,
    },
    /// An offer's key is about to lapse. The answer is a [`Reply::Ready`], unless the receiver
    /// has begun to fetch the message.
    Rekey {
        token: u32,
    },
    /// A piece of an active message that is longer than a packet.
    ActivePart {
        token: u32,
        len: u16,
    },
    /// All the pieces have been sent.
    ActiveEnd {
        handler: u8,
        token: u32,
    },
    /// Asks for the [`Key`] of a registration of just these bytes.
    Lease {
        at: Address,
        len: u32,
        write: bool,
        token: u32,
    },
    EndLease {
        token: u32,
    },
    /// A message that travels whole.
    Letter {
        channel: u64,
        tag: u64,
        len: u16,
    },
    /// A message that stays with its sender until the receiver fetches it.
    Offer {
        channel: u64,
        tag: u64,
        len: u64,
        token: u32,
        key: Option<Key>,
    },
    /// Gets part of an offer.
    Pull {
        token: u32,
        offset: u64,
        len: u16,
    },
    /// The receiver has all of an offer.
    Taken {
        token: u32,
    },
    Active {
        handler: u8,
        len: u16,
    },
}

mod code {
    pub const PUT: u8 = 1;
    pub const GET: u8 = 2;
    pub const PUT_BLOCKS: u8 = 3;
    pub const GET_BLOCKS: u8 = 4;
    pub const ATOMIC: u8 = 5;
    pub const KEY: u8 = 6;
    pub const WATCH: u8 = 7;
    pub const LOCK: u8 = 8;
    pub const LETTER: u8 = 9;
    pub const OFFER: u8 = 10;
    pub const PULL: u8 = 11;
    pub const TAKEN: u8 = 12;
    pub const ACTIVE: u8 = 13;
    pub const DATA: u8 = 14;
    pub const READY: u8 = 15;
    pub const TRY_LOCK: u8 = 16;
    pub const UNLOCK: u8 = 17;
    pub const REKEY: u8 = 18;
    pub const ACTIVE_PART: u8 = 19;
    pub const ACTIVE_END: u8 = 20;
    pub const LEASE: u8 = 21;
    pub const END_LEASE: u8 = 22;
    pub const GRANT: u8 = 23;

    /// Whether the code is the low byte of a word, whose other bytes are an address.
    #[inline(always)]
    pub fn has_address(code: u8) -> bool {
        matches!(code, PUT..=LOCK | TRY_LOCK | UNLOCK | LEASE)
    }

    // The bits above an atomic operation's number.
    pub const WIDE: u8 = 8;
    pub const FETCH: u8 = 16;
}

/// Writes each field in turn.
macro_rules! fields {
    ($out:ident, $head:expr $(, $field:expr)*) => {{
        $out(&$head);
        $($out(&$field.to_le_bytes());)*
    }};
}

impl Request {
    /// Whether the first of `requests` is a plain put or get, an atomic or a letter.
    #[inline(always)]
    pub fn is_common(requests: &[u8]) -> bool {
        let first = requests.first();
        matches!(
            first,
            Some(&(code::PUT | code::GET | code::ATOMIC | code::LETTER))
        )
    }

    /// Whether it is a plain get or an atomic.
    #[inline(always)]
    pub fn is_reading(requests: &[u8]) -> bool {
        matches!(requests.first(), Some(&(code::GET | code::ATOMIC)))
    }

    /// Takes it off if it [is reading](Self::is_reading), and gives its address.
    #[inline(always)]
    pub fn skip_reading(requests: &mut &[u8]) -> Option<Address> {
        let mut input = Reader(requests);
        let (code, at) = input.code_and_address().ok()?;
        let operands = match code {
            code::GET => size_of::<u16>(),
            code::ATOMIC => match input.u8().ok()? & !(code::WIDE | code::FETCH) {
                2 | 7 => 2 * size_of::<u64>(),
                _ => size_of::<u64>(),
            },
            _ => return None,
        };
        input.bytes(operands).ok()?;
        *requests = input.0;
        Some(at)
    }
}

impl Record for Request {
    #[inline(always)]
    fn write(&self, out: &mut impl FnMut(&[u8])) {
        match *self {
            Self::Put { at, len } => fields!(out, at.with_code(code::PUT), len),
            Self::Get { at, len } => fields!(out, at.with_code(code::GET), len),
            Self::PutBlocks {
                at,
                blocks: Blocks { len, count, stride },
            } => {
                fields!(out, at.with_code(code::PUT_BLOCKS), len, count, stride);
            }
            Self::GetBlocks {
                at,
                blocks: Blocks { len, count, stride },
            } => {
                fields!(out, at.with_code(code::GET_BLOCKS), len, count, stride);
            }
            Self::Atomic {
                at,
                width,
                atomic,
                fetch,
            } => {
                let (number, operand) = match atomic {
                    Atomic::Fetch => (0, 0),
                    Atomic::Swap(value) => (1, value),
                    Atomic::CompareSwap { new, .. } => (2, new),
                    Atomic::Add(value) => (3, value),
                    Atomic::And(value) => (4, value),
                    Atomic::Or(value) => (5, value),
                    Atomic::Xor(value) => (6, value),
                    Atomic::MaskSwap { new, .. } => (7, new),
                };
                let wide = if width == Width::Eight { code::WIDE } else { 0 };
                let kind = number | wide | if fetch { code::FETCH } else { 0 };
                fields!(out, at.with_code(code::ATOMIC), kind, operand);
                if let Atomic::CompareSwap {
                    expected: second, ..
                }
                | Atomic::MaskSwap { mask: second, .. } = atomic
                {
                    out(&second.to_le_bytes());
                }
            }
            Self::Key { at } => out(&at.with_code(code::KEY)),
            Self::Watch { at, value, token } => {
                fields!(out, at.with_code(code::WATCH), value, token);
            }
            Self::Lock { at, token } => fields!(out, at.with_code(code::LOCK), token),
            Self::Letter { channel, tag, len } => fields!(out, [code::LETTER], channel, tag, len),
            Self::Offer {
                channel,
                tag,
                len,
                token,
                key,
            } => {
                fields!(out, [code::OFFER], channel, tag, len, token);
                out(&Key::encode(key));
            }
            Self::Pull { token, offset, len } => fields!(out, [code::PULL], token, offset, len),
            Self::Taken { token } => fields!(out, [code::TAKEN], token),
            Self::Lease {
                at,
                len,
                write,
                token,
            } => fields!(out, at.with_code(code::LEASE), len, u8::from(write), token),
            Self::EndLease { token } => fields!(out, [code::END_LEASE], token),
            Self::TryLock { at } => out(&at.with_code(code::TRY_LOCK)),
            Self::Unlock { at } => out(&at.with_code(code::UNLOCK)),
            Self::Grant { token } => fields!(out, [code::GRANT], token),
            Self::Rekey { token } => fields!(out, [code::REKEY], token),
            Self::ActivePart { token, len } => fields!(out, [code::ACTIVE_PART], token, len),
            Self::ActiveEnd { handler, token } => fields!(out, [code::ACTIVE_END, handler], token),
            Self::Active { handler, len } => fields!(out, [code::ACTIVE, handler], len),
        }
    }

    #[inline(always)]
    fn payload_len(&self) -> usize {
        match *self {
            Self::Put { len, .. }
            | Self::Letter { len, .. }
            | Self::ActivePart { len, .. }
            | Self::Active { len, .. } => len.into(),
            Self::PutBlocks { blocks, .. } => blocks.bytes(),
            _ => 0,
        }
    }

    #[inline(always)]
    fn decode<'a>(body: &mut &'a [u8]) -> Result<(Self, &'a [u8]), Malformed> {
        let mut input = Reader(body);
        let code = input.u8()?;
        if code::has_address(code) {
            input = Reader(body);
        }
        let request = match code {
            code::PUT => Self::Put {
                at: input.address()?,
                len: input.u16()?,
            },
            code::GET => Self::Get {
                at: input.address()?,
                len: input.u16()?,
            },
            code::PUT_BLOCKS => Self::PutBlocks {
                at: input.address()?,
                blocks: input.blocks()?,
            },
            code::GET_BLOCKS => Self::GetBlocks {
                at: input.address()?,
                blocks: input.blocks()?,
            },
            code::ATOMIC => input.atomic()?,
            code::KEY => Self::Key {
                at: input.address()?,
            },
            code::WATCH => Self::Watch {
                at: input.address()?,
                value: input.u32()?,
                token: input.u32()?,
            },
            code::LOCK => Self::Lock {
                at: input.address()?,
                token: input.u32()?,
            },
            code::TRY_LOCK => Self::TryLock {
                at: input.address()?,
            },
            code::UNLOCK => Self::Unlock {
                at: input.address()?,
            },
            code::GRANT => Self::Grant {
                token: input.u32()?,
            },
            code::REKEY => Self::Rekey {
                token: input.u32()?,
            },
            code::ACTIVE_PART => Self::ActivePart {
                token: input.u32()?,
                len: input.u16()?,
            },
            code::ACTIVE_END => Self::ActiveEnd {
                handler: input.u8()?,
                token: input.u32()?,
            },
            code::LEASE => Self::Lease {
                at: input.address()?,
                len: input.u32()?,
                write: input.u8()? != 0,
                token: input.u32()?,
            },
            code::END_LEASE => Self::EndLease {
                token: input.u32()?,
            },
            code::LETTER => Self::Letter {
                channel: input.u64()?,
                tag: input.u64()?,
                len: input.u16()?,
            },
            code::OFFER => Self::Offer {
                channel: input.u64()?,
                tag: input.u64()?,
                len: input.u64()?,
                token: input.u32()?,
                key: Key::decode(input.array()?),
            },
            code::PULL => Self::Pull {
                token: input.u32()?,
                offset: input.u64()?,
                len: input.u16()?,
            },
            code::TAKEN => Self::Taken {
                token: input.u32()?,
            },
            code::ACTIVE => Self::Active {
                handler: input.u8()?,
                len: input.u16()?,
            },
            _ => return Err(Malformed::UnknownCode),
        };
        let payload = input.bytes(request.payload_len())?;
        *body = input.0;
        Ok((request, payload))
    }
}

/// A record that its receiver can always handle at once, and so costs no credit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Answers the oldest unanswered request for data.
    Data {
        len: u16,
    },
    Ready {
        token: u32,
    },
    Active {
        handler: u8,
        len: u16,
    },
}

impl Record for Reply {
    #[inline(always)]
    fn write(&self, out: &mut impl FnMut(&[u8])) {
        match *self {
            Self::Data { len } => fields!(out, [code::DATA], len),
            Self::Ready { token } => fields!(out, [code::READY], token),
            Self::Active { handler, len } => fields!(out, [code::ACTIVE, handler], len),
        }
    }

    #[inline(always)]
    fn payload_len(&self) -> usize {
        match *self {
            Self::Data { len } | Self::Active { len, .. } => len.into(),
            Self::Ready { .. } => 0,
        }
    }

    #[inline(always)]
    fn decode<'a>(body: &mut &'a [u8]) -> Result<(Self, &'a [u8]), Malformed> {
        let mut input = Reader(body);
        let reply = match input.u8()? {
            code::DATA => Self::Data { len: input.u16()? },
            code::READY => Self::Ready {
                token: input.u32()?,
            },
            code::ACTIVE => Self::Active {
                handler: input.u8()?,
                len: input.u16()?,
            },
            _ => return Err(Malformed::UnknownCode),
        };
        let payload = input.bytes(reply.payload_len())?;
        *body = input.0;
        Ok((reply, payload))
    }
}

#[inline(always)]
fn cursor(out: &mut [u8]) -> impl FnMut(&[u8]) {
    let mut used = 0;
    move |piece| {
        out[used..used + piece.len()].copy_from_slice(piece);
        used += piece.len();
    }
}

struct Reader<'a>(&'a [u8]);

macro_rules! numbers {
    ($($type:ident),*) => {$(
        #[inline(always)]
        fn $type(&mut self) -> Result<$type, Malformed> {
            self.array().map($type::from_le_bytes)
        }
    )*};
}

impl<'a> Reader<'a> {
    numbers!(u8, u16, u32, u64, i64);

    #[inline(always)]
    fn bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..len).ok_or(Malformed::Truncated)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (first, rest) = self.0.split_first_chunk().ok_or(Malformed::Truncated)?;
        self.0 = rest;
        Ok(*first)
    }

    #[inline(always)]
    fn code_and_address(&mut self) -> Result<(u8, Address), Malformed> {
        let word = self.u64()?;
        let (region, offset) = ((word >> 8) as u8, word >> 16);
        Ok((word as u8, Address { region, offset }))
    }

    /// The address that shares a word with the record's code.
    #[inline(always)]
    fn address(&mut self) -> Result<Address, Malformed> {
        Ok(self.code_and_address()?.1)
    }

    #[inline(always)]
    fn blocks(&mut self) -> Result<Blocks, Malformed> {
        Ok(Blocks {
            len: self.u16()?,
            count: self.u16()?,
            stride: self.i64()?,
        })
    }

    #[inline(always)]
    fn atomic(&mut self) -> Result<Request, Malformed> {
        let (at, kind, operand) = (self.address()?, self.u8()?, self.u64()?);
        let atomic = match kind & !(code::WIDE | code::FETCH) {
            0 => Atomic::Fetch,
            1 => Atomic::Swap(operand),
            2 => Atomic::CompareSwap {
                expected: self.u64()?,
                new: operand,
            },
            3 => Atomic::Add(operand),
            4 => Atomic::And(operand),
            5 => Atomic::Or(operand),
            6 => Atomic::Xor(operand),
            7 => Atomic::MaskSwap {
                mask: self.u64()?,
                new: operand,
            },
            _ => return Err(Malformed::UnknownCode),
        };
        let width = if kind & code::WIDE == 0 {
            Width::Four
        } else {
            Width::Eight
        };
        Ok(Request::Atomic {
            at,
            width,
            atomic,
            fetch: kind & code::FETCH != 0,
        })
    }
}
