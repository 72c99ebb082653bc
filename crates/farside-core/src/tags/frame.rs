//! The format of a frame: a head, which may be [short](super::short), and a part of a payload.

use super::short::ShortHead;
use farside_proto::tags::Packet;
use serde::{Deserialize, Serialize};

/// No head is longer.
pub(super) const HEAD_BYTES: usize = 160;

#[derive(Serialize, Deserialize)]
pub(super) struct Head<P> {
    /// Whether the receiver must look at it even if its program is not waiting. It comes first, and
    /// takes one byte.
    pub is_urgent: bool,
    /// A voucher for the whole payload follows, instead of its bytes.
    pub is_voucher: bool,
    /// The sender's life and the receiver's.
    pub lives: [u32; 2],
    /// A packet's first frame has it, with the size of its whole payload.
    pub opening: Option<(P, usize)>,
}

impl Head<&Packet> {
    #[inline(always)]
    pub fn write(&self, room: &mut [u8]) -> usize {
        let head = postcard::to_slice(self, room);
        head.expect("a frame has room for its head").len()
    }
}

pub(super) struct Frame<'a> {
    pub pe: u32,
    pub opening: Option<(Packet, usize)>,
    pub is_voucher: bool,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Also gives the lives of its ends.
    #[inline(always)]
    pub fn parse(pe: u32, bytes: &'a [u8]) -> postcard::Result<([u32; 2], Self)> {
        let (lives, opening, is_voucher, payload) = match ShortHead::parse(bytes) {
            Some((lives, tag, data)) => {
                (lives, Some((Packet::Message(tag), data.len())), false, data)
            }
            None => {
                let (head, payload): (Head<Packet>, _) = postcard::take_from_bytes(bytes)?;
                (head.lives, head.opening, head.is_voucher, payload)
            }
        };
        Ok((
            lives,
            Self {
                pe,
                opening,
                is_voucher,
                payload,
            },
        ))
    }
}
