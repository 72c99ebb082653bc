//! The values that a PE holds for others. Each is stored once, however many messages are cut from it.

use super::Fingerprint;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::BTreeMap;

/// A shorter value takes less room than its entry in the log.
const WORTH_SHARING: usize = 128;

/// `count` runs of `bytes`, `stride` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub offset: usize,
    pub bytes: usize,
    pub stride: usize,
    pub count: usize,
}

impl Shape {
    #[inline]
    pub fn whole(bytes: usize) -> Self {
        Self {
            offset: 0,
            bytes,
            stride: bytes,
            count: 1,
        }
    }

    /// The bytes of all runs.
    #[inline]
    pub fn total(&self) -> usize {
        self.bytes * self.count
    }

    /// Whether it lies within a block of `len` bytes, and its own size is a possible one.
    pub fn fits(&self, len: usize) -> bool {
        let last = self.count.saturating_sub(1).checked_mul(self.stride);
        let end = last.and_then(|last| last.checked_add(self.offset)?.checked_add(self.bytes));
        let total = self.bytes.checked_mul(self.count);
        total.is_some_and(|total| total <= isize::MAX as usize) && end.is_some_and(|end| end <= len)
    }

    /// Fills `to` from position `at` of the runs in `block`.
    #[inline]
    pub fn read(&self, block: &[u8], at: usize, mut to: &mut [u8]) {
        if self.count == 1 {
            return to.copy_from_slice(&block[self.offset + at..][..to.len()]);
        }
        let (mut run, mut within) = (at / self.bytes.max(1), at % self.bytes.max(1));
        while !to.is_empty() {
            let (part, rest) = to.split_at_mut(to.len().min(self.bytes - within));
            part.copy_from_slice(&block[self.offset + run * self.stride + within..][..part.len()]);
            (to, run, within) = (rest, run + 1, 0);
        }
    }
}

/// A counted reference to part of a value.
#[derive(Debug, Serialize, Deserialize)]
pub struct Piece {
    block: usize,
    pub(super) shape: Shape,
}

#[derive(Default, Serialize, Deserialize)]
struct Block {
    data: ByteBuf,
    /// If it is in the index.
    checksum: Option<u32>,
    /// The publications of it that are not retired.
    publications: usize,
    #[serde(skip)]
    users: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Store {
    blocks: Vec<Block>,
    /// The bytes of the values that are published and not retired.
    pub published_bytes: usize,
    /// The messages in the log.
    pub entries: usize,
    #[serde(skip)]
    bytes: usize,
    #[serde(skip)]
    vacant: Vec<usize>,
    #[serde(skip)]
    index: BTreeMap<Fingerprint, usize>,
}

pub(super) fn fingerprint_of(data: &[u8]) -> Fingerprint {
    (data.len() as u64, crc32c::crc32c(data))
}

impl Store {
    pub fn insert(&mut self, data: Vec<u8>) -> Piece {
        let shape = Shape::whole(data.len());
        self.bytes += data.len();
        let block = self.vacant.pop().unwrap_or_else(|| {
            self.blocks.push(Block::default());
            self.blocks.len() - 1
        });
        self.blocks[block] = Block {
            data: data.into(),
            users: 1,
            ..Block::default()
        };
        Piece { block, shape }
    }

    /// Like `insert`, unless the same value is here already.
    pub fn intern(&mut self, data: &[u8]) -> Piece {
        match data.len() {
            ..WORTH_SHARING => self.insert(data.to_vec()),
            _ => self.intern_as(data, fingerprint_of(data)),
        }
    }

    pub fn intern_as(&mut self, data: &[u8], fingerprint: Fingerprint) -> Piece {
        let shape = Shape::whole(data.len());
        match self.index.get(&fingerprint) {
            Some(&block) if self.blocks[block].data == data => {
                self.share(&Piece { block, shape }, shape)
            }
            Some(_) => self.insert(data.to_vec()),
            None => {
                let piece = self.insert(data.to_vec());
                self.blocks[piece.block].checksum = Some(fingerprint.1);
                self.index.insert(fingerprint, piece.block);
                piece
            }
        }
    }

    /// A publication of the value has begun, or has been retired.
    pub fn set_published(&mut self, piece: &Piece, is_published: bool) {
        let block = &mut self.blocks[piece.block];
        let share = |block: &Block| block.data.len() * block.publications.min(1);
        self.published_bytes -= share(block);
        match is_published {
            true => block.publications += 1,
            false => block.publications -= 1,
        }
        self.published_bytes += share(block);
    }

    /// Another part of the same value.
    pub fn share(&mut self, &Piece { block, .. }: &Piece, shape: Shape) -> Piece {
        self.blocks[block].users += 1;
        Piece { block, shape }
    }

    pub fn release(&mut self, piece: Piece) {
        let block = &mut self.blocks[piece.block];
        block.users -= 1;
        if block.users == 0 {
            let Block { data, checksum, .. } = std::mem::take(block);
            self.bytes -= data.len();
            checksum.map(|checksum| self.index.remove(&(data.len() as u64, checksum)));
            self.vacant.push(piece.block);
        }
    }

    /// Moves an unshared value out of a store that is about to be dropped.
    pub fn take(&mut self, piece: &Piece) -> Vec<u8> {
        std::mem::take(&mut self.blocks[piece.block].data).into_vec()
    }

    pub fn block(&self, piece: &Piece) -> &[u8] {
        &self.blocks[piece.block].data
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// After a restart, which only these pieces have survived.
    pub fn recount<'a>(&mut self, pieces: impl Iterator<Item = &'a Piece>) {
        pieces.for_each(|piece| self.blocks[piece.block].users += 1);
        for (index, block) in self.blocks.iter_mut().enumerate() {
            if block.users == 0 {
                *block = Block::default();
                self.vacant.push(index);
            }
            let len = block.data.len();
            (self.index).extend(
                block
                    .checksum
                    .map(|checksum| ((len as u64, checksum), index)),
            );
            self.bytes += len;
        }
    }
}
