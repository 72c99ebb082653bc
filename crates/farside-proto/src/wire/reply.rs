//! What answers a request.

use super::bytes::{Reader, fields};
use super::{Malformed, Record, code};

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
