//! Evenly spaced blocks of addresses.

use serde::{Deserialize, Serialize};
use std::ops::Range;

/// `count` blocks of `block` bytes, whose starts are `stride` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Extent {
    pub start: u64,
    pub block: u64,
    pub stride: u64,
    pub count: u64,
}

impl Extent {
    pub fn bytes(start: u64, len: u64) -> Self {
        Self {
            start,
            block: len,
            stride: len,
            count: 1,
        }
    }

    /// The same bytes, as one block if they are contiguous. The other methods need this form, which
    /// an empty extent lacks, and so does one that wraps around.
    pub fn normalized(self) -> Option<Self> {
        let steps = self.count.checked_sub(1).filter(|_| self.block != 0)?;
        let len = steps.checked_mul(self.stride)?.checked_add(self.block)?;
        self.start.checked_add(len)?;
        Some(match steps == 0 || self.stride <= self.block {
            true => Self::bytes(self.start, len),
            false => self,
        })
    }

    /// From the first byte to the last.
    pub fn span(&self) -> Range<u64> {
        self.start..self.start + (self.count - 1) * self.stride + self.block
    }

    /// The blocks that reach into `range`.
    pub fn blocks_in(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
        let Self {
            start,
            block,
            stride,
            count,
        } = *self;
        let first = range
            .start
            .checked_sub(start + block)
            .map_or(0, |gap| gap / stride + 1);
        let end = range.end.saturating_sub(start).div_ceil(stride).min(count);
        (first..end).map(move |index| start + index * stride..start + index * stride + block)
    }

    /// The stretches that both cover, in ascending order.
    pub fn common(&self, other: &Self) -> impl Iterator<Item = Range<u64>> + use<> {
        let (few, many) = match self.count <= other.count {
            true => (*self, *other),
            false => (*other, *self),
        };
        few.blocks_in(many.span()).flat_map(move |a| {
            let blocks = many.blocks_in(a.clone());
            blocks.map(move |b| a.start.max(b.start)..a.end.min(b.end))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use std::collections::BTreeSet;

    fn extents() -> impl Strategy<Value = Extent> {
        (0..60u64, 0..9u64, 0..14u64, 0..7u64).prop_map(|(start, block, stride, count)| Extent {
            start,
            block,
            stride,
            count,
        })
    }

    fn bytes(extent: Extent) -> BTreeSet<u64> {
        let starts = (0..extent.count).map(|index| extent.start + index * extent.stride);
        starts
            .flat_map(|start| start..start + extent.block)
            .collect()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(9), cases: 2000, ..Config::default() })]

        #[test]
        fn common_stretches_are_the_common_bytes(a in extents(), b in extents()) {
            let found: Vec<u64> = match a.normalized().zip(b.normalized()) {
                Some((a, b)) => a.common(&b).flatten().collect(),
                None => Vec::new(),
            };
            prop_assert_eq!(found, Vec::from_iter(&bytes(a) & &bytes(b)));
        }
    }
}
