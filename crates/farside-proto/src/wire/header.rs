//! The start of every packet.

use super::Malformed;
use super::bytes::{Reader, cursor};

/// The length of an encoded [`Header`].
pub const HEADER_LEN: usize = 37;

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
