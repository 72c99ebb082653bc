//! What one PE asks of another.

use super::bytes::{Reader, fields};
use super::{Address, Atomic, Blocks, Key, Malformed, Record, Width, code};

/// A record that costs credit. Those answered by [`Reply::Data`](super::Reply::Data) are answered in order.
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
    /// Draws a ticket from a lock, and asks for a [`Reply::Ready`](super::Reply::Ready) once it is served.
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
    /// Answers a [`Request::Lock`] as a [`Reply::Ready`](super::Reply::Ready) would, but only once the requests before it
    /// are done.
    Grant {
        token: u32,
    },
    /// An offer's key is about to lapse. The answer is a [`Reply::Ready`](super::Reply::Ready), unless the receiver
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

impl Reader<'_> {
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
