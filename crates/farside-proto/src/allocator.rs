//! The symmetric heap's allocator. It hands out offsets and keeps its records outside the heap,
//! and the same calls give the same offsets on every PE.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Blocks start and end on cache lines, so that two objects never share one.
pub const GRAIN: usize = 64;

/// What lies at an offset that is not the start of a live block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotABlock {
    /// The inside of a block, so many bytes from its start.
    Interior(usize),
    /// Memory that is not allocated.
    Free,
}

/// A live block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Block {
    pub start: usize,
    pub len: usize,
    /// The caller's name for the block, by which it is found after any moves.
    pub serial: u64,
}

impl Block {
    pub fn range(self) -> Range<usize> {
        self.start..self.start + self.len
    }
}

/// By start, the greatest length of each block that is now shorter.
pub type Peaks = BTreeMap<usize, usize>;

/// Best fit among the gaps, and otherwise the top of the heap.
#[derive(Clone, Debug)]
pub struct Allocator {
    capacity: usize,
    top: usize,
    in_use: usize,
    /// Length and serial number by start.
    blocks: BTreeMap<usize, (usize, u64)>,
    /// The free ranges below `top` as (length, start), none adjacent to another.
    gaps: BTreeSet<(usize, usize)>,
    peaks: Peaks,
}

impl Allocator {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            top: 0,
            in_use: 0,
            blocks: BTreeMap::new(),
            gaps: BTreeSet::new(),
            peaks: Peaks::new(),
        }
    }

    /// The allocator that has exactly these blocks, which are in order and don't overlap.
    pub fn with_blocks(
        capacity: usize,
        blocks: impl IntoIterator<Item = Block>,
        peaks: Peaks,
    ) -> Self {
        let mut allocator = Self {
            peaks,
            ..Self::new(capacity)
        };
        for block in blocks {
            allocator.take(allocator.top..capacity, block.range());
            allocator
                .blocks
                .insert(block.start, (block.len, block.serial));
        }
        allocator
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        self.blocks
            .iter()
            .map(|(&start, &(len, serial))| Block { start, len, serial })
    }

    pub fn peaks(&self) -> &Peaks {
        &self.peaks
    }

    /// The end of the highest block.
    pub fn top(&self) -> usize {
        self.top
    }

    /// The total length of the live blocks.
    pub fn in_use(&self) -> usize {
        self.in_use
    }

    /// Allocates at least `size` bytes at a multiple of `alignment`, a power of two.
    pub fn allocate(&mut self, size: usize, alignment: usize, serial: u64) -> Option<Range<usize>> {
        let len = size.max(1).checked_next_multiple_of(GRAIN)?;
        let fit = |free: Range<usize>| {
            let start = free.start.checked_add(alignment - 1)? & !(alignment - 1);
            let end = start.checked_add(len).filter(|&end| end <= free.end)?;
            Some((free, start..end))
        };
        let (free, block) = self.free_ranges(len).find_map(fit)?;
        self.take(free, block.clone());
        self.blocks.insert(block.start, (len, serial));
        Some(block)
    }

    /// Allocates the place to which `old` moves as it grows to `size` bytes.
    ///
    /// A replacement is given each block's present place with the size that it first asked for. So
    /// while there is room, no move makes a block's peak length cover another block.
    pub fn allocate_successor(&mut self, old: Block, size: usize) -> Option<Range<usize>> {
        let len = size.checked_next_multiple_of(GRAIN)?;
        let peak = self.peak_of(old.range()).max(len);
        let fit = |free: Range<usize>| {
            let before = self.peaks.range(..free.start);
            let others = before.filter(|&(&start, _)| start != old.start);
            let start = others.fold(free.start, |end, (start, peak)| end.max(start + peak));
            (start.checked_add(peak)? <= free.end).then(|| (free, start..start + len))
        };
        let place = self.free_ranges(peak).find_map(fit);
        let block = match place {
            Some((free, block)) => {
                self.take(free, block.clone());
                self.blocks.insert(block.start, (len, old.serial));
                block
            }
            None => self.allocate(size, GRAIN, old.serial)?,
        };
        self.note_peak(block.clone(), peak);
        Some(block)
    }

    /// The gaps of at least `len` bytes, smallest first, and then the top.
    #[inline(always)]
    fn free_ranges(&self, len: usize) -> impl Iterator<Item = Range<usize>> + use<'_> {
        let gaps = self.gaps.range((len, 0)..);
        gaps.map(|&(len, start)| start..start + len)
            .chain(Some(self.top..self.capacity))
    }

    fn peak_of(&self, block: Range<usize>) -> usize {
        self.peaks.get(&block.start).copied().unwrap_or(block.len())
    }

    fn note_peak(&mut self, block: Range<usize>, peak: usize) {
        match peak > block.len() {
            true => self.peaks.insert(block.start, peak),
            false => self.peaks.remove(&block.start),
        };
    }

    /// Frees the block that starts at `start`, and returns its extent.
    pub fn free(&mut self, start: usize) -> Result<Range<usize>, NotABlock> {
        let (len, _) = self
            .blocks
            .remove(&start)
            .ok_or_else(|| self.classify(start))?;
        self.peaks.remove(&start);
        self.give_back(start..start + len);
        Ok(start..start + len)
    }

    /// The block that starts at `start`.
    pub fn block(&self, start: usize) -> Result<Block, NotABlock> {
        let &(len, serial) = self
            .blocks
            .get(&start)
            .ok_or_else(|| self.classify(start))?;
        Ok(Block { start, len, serial })
    }

    /// Makes a live block hold `size` bytes without moving it, if there is room.
    pub fn resize(&mut self, block: Range<usize>, size: usize) -> Option<Range<usize>> {
        let len = size.max(1).checked_next_multiple_of(GRAIN)?;
        let end = block.start.checked_add(len)?;
        if end > block.end {
            let limit = self.next_block(block.end).unwrap_or(self.capacity);
            if end > limit {
                return None;
            }
            self.take(block.end..limit, block.end..end);
        }
        self.blocks
            .entry(block.start)
            .and_modify(|(old, _)| *old = len);
        if end < block.end {
            self.give_back(end..block.end);
        }
        self.note_peak(block.start..end, self.peak_of(block.clone()));
        Some(block.start..end)
    }

    /// Takes `part` out of the maximal free range `free`.
    fn take(&mut self, free: Range<usize>, part: Range<usize>) {
        if free.start == self.top {
            self.top = part.end;
        } else {
            self.gaps.remove(&(free.len(), free.start));
            self.add_gap(part.end..free.end);
        }
        self.add_gap(free.start..part.start);
        self.in_use += part.len();
    }

    /// Frees `part`, which `blocks` no longer covers, and merges it with its neighbours.
    fn give_back(&mut self, part: Range<usize>) {
        self.in_use -= part.len();
        let start = self.previous_block(part.start).map_or(0, |block| block.end);
        if start < part.start {
            self.gaps.remove(&(part.start - start, start));
        }
        match self.next_block(part.end) {
            Some(end) => {
                self.gaps.remove(&(end - part.end, part.end));
                self.add_gap(start..end);
            }
            None => self.top = start,
        }
    }

    fn add_gap(&mut self, gap: Range<usize>) {
        if !gap.is_empty() {
            self.gaps.insert((gap.len(), gap.start));
        }
    }

    fn previous_block(&self, offset: usize) -> Option<Range<usize>> {
        self.blocks
            .range(..offset)
            .next_back()
            .map(|(&start, &(len, _))| start..start + len)
    }

    fn next_block(&self, offset: usize) -> Option<usize> {
        self.blocks.range(offset..).next().map(|(&start, _)| start)
    }

    fn classify(&self, offset: usize) -> NotABlock {
        match self.previous_block(offset) {
            Some(block) if block.contains(&offset) => NotABlock::Interior(offset - block.start),
            _ => NotABlock::Free,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const CAPACITY: usize = 1 << 16;

    fn assert_tiled(heap: &Allocator) {
        let mut pieces: Vec<_> = heap
            .blocks
            .iter()
            .map(|(&at, &(len, _))| (at, len, true))
            .collect();
        pieces.extend(heap.gaps.iter().map(|&(len, at)| (at, len, false)));
        pieces.sort();
        let (mut end, mut was_block) = (0, true);
        for (at, len, is_block) in pieces {
            assert_eq!(at, end);
            assert!(is_block || was_block, "adjacent gaps");
            (end, was_block) = (at + len, is_block);
        }
        assert!(was_block && end == heap.top && end <= CAPACITY);
        assert_eq!(
            heap.in_use,
            heap.blocks().map(|block| block.len).sum::<usize>()
        );
        let rebuilt = Allocator::with_blocks(CAPACITY, heap.blocks(), heap.peaks.clone());
        assert_eq!(format!("{rebuilt:?}"), format!("{heap:?}"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn blocks_and_gaps_tile_the_heap(
            steps in prop::collection::vec((0..4u8, 1..9000usize, 3..13u32, 0..100usize), 1..120)
        ) {
            let mut heap = Allocator::new(CAPACITY);
            let mut live: Vec<Range<usize>> = Vec::new();
            for (action, size, shift, pick) in steps {
                if action < 2 || live.is_empty() {
                    if let Some(block) = heap.allocate(size, 1 << shift, 0) {
                        prop_assert!(block.len() >= size && block.start % (1 << shift) == 0);
                        live.push(block);
                    }
                } else {
                    let block = live.swap_remove(pick % live.len());
                    if action == 2 {
                        prop_assert_eq!(heap.free(block.start), Ok(block));
                    } else {
                        let resized = heap.resize(block.clone(), size);
                        prop_assert!(resized.as_ref().map_or(size > block.len(), |r| r.len() >= size));
                        live.push(resized.unwrap_or(block));
                    }
                }
                assert_tiled(&heap);
            }
            for block in live {
                prop_assert_eq!(heap.free(block.start), Ok(block));
            }
            prop_assert_eq!(heap.allocate(CAPACITY, 8, 0), Some(0..CAPACITY));
        }
    }

    #[test]
    fn a_move_keeps_clear_of_peaks_until_the_heap_is_full() {
        for (size, start) in [(128, 4160), (CAPACITY - 4096, 128)] {
            let mut heap = Allocator::new(CAPACITY);
            heap.allocate(64, 8, 1);
            let shrunk = heap.allocate(4096, 8, 2).unwrap();
            heap.resize(shrunk, 64);
            let moved = heap.allocate_successor(heap.block(0).unwrap(), size);
            assert_eq!(moved, Some(start..start + size));
            assert_tiled(&heap);
        }
    }

    #[test]
    fn bad_frees_are_classified() {
        let mut heap = Allocator::new(CAPACITY);
        let block = heap.allocate(100, 8, 0).unwrap();
        assert_eq!(heap.free(block.start + 8), Err(NotABlock::Interior(8)));
        assert!(heap.free(block.start).is_ok());
        assert_eq!(heap.free(block.start), Err(NotABlock::Free));
    }

    #[test]
    fn sizes_that_overflow_fail() {
        let mut heap = Allocator::new(CAPACITY);
        let block = heap.allocate(1, 8, 0).unwrap();
        assert_eq!(heap.allocate(usize::MAX, 8, 0), None);
        assert_eq!(heap.allocate(usize::MAX - GRAIN, 8, 0), None);
        assert_eq!(heap.allocate(1, 1 << 63, 0), None);
        assert_eq!(heap.resize(block, usize::MAX - 1), None);
    }
}
