//! The values that a PE holds for others. Each is stored once, however many messages are cut from it.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// So many of the latest values are compared with a new one, which may be the same again.
const RECENT: usize = 8;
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
    recent: [usize; RECENT],
}

impl Store {
    pub fn insert(&mut self, data: Vec<u8>) -> Piece {
        let shape = Shape::whole(data.len());
        self.bytes += data.len();
        let block = self.vacant.pop().unwrap_or_else(|| {
            self.blocks.push(Block::default());
            self.blocks.len() - 1
        });
        let (data, users) = (data.into(), 1);
        self.blocks[block] = Block { data, users };
        Piece { block, shape }
    }

    /// Like `insert`, unless a recent value is the same.
    pub fn intern(&mut self, data: &[u8]) -> Piece {
        if data.len() < WORTH_SHARING {
            return self.insert(data.to_vec());
        }
        let is_same = |&block: &usize| self.blocks.get(block).is_some_and(|it| it.data == data);
        let shape = Shape::whole(data.len());
        if let Some(block) = self.recent.into_iter().find(is_same) {
            return self.share(&Piece { block, shape }, shape);
        }
        let piece = self.insert(data.to_vec());
        self.recent.rotate_right(1);
        self.recent[0] = piece.block;
        piece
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
            self.bytes -= std::mem::take(&mut block.data).len();
            self.vacant.push(piece.block);
        }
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
                block.data = ByteBuf::new();
                self.vacant.push(index);
            }
            self.bytes += block.data.len();
        }
    }
}
