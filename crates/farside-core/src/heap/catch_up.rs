//! Allocation in a replacement, which is given the blocks that its predecessor had.

use super::Heap;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::runtime::Runtime;
use farside_proto::allocator::Block;
use farside_sys::mapping::page_size;
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct CatchUp {
    /// The allocations that the program has repeated.
    pub repeated: u64,
    /// The live blocks, by serial number.
    pub blocks: BTreeMap<u64, Block>,
    /// Scratch space that stands for a live block until the program shrinks it, by address.
    stand_ins: BTreeMap<usize, Block>,
}

impl Heap {
    /// Whether the first `size` bytes from `block` cover no other that the program has been given.
    /// They are more than the block if a reallocation has shrunk it.
    fn has_room(&self, block: Block, size: usize) -> bool {
        let end = block.start.saturating_add(size);
        size <= block.len
            || end <= self.budget.capacity()
                && !self
                    .catch_up
                    .blocks
                    .range(..block.serial)
                    .any(|(_, other)| (block.start..end).contains(&other.start))
    }
}

impl Runtime {
    #[cold]
    pub(super) fn repeat_allocation(
        &self,
        size: usize,
        alignment: usize,
        zeroed: bool,
    ) -> Result<usize> {
        let mut heap = locked(&self.heap);
        heap.catch_up.repeated += 1;
        let serial = heap.catch_up.repeated;
        match heap.catch_up.blocks.get(&serial).copied() {
            Some(block) if heap.has_room(block, size) => {
                if zeroed {
                    self.zero(&heap, block.start..block.start + size)?;
                }
                self.expose(&mut heap, block.start + size);
                Ok(self.space.heap().start + block.start)
            }
            None if heap.refusals.contains(&serial) => Ok(0),
            block => {
                let address = self.space.add_scratch(size, alignment)?;
                heap.catch_up
                    .stand_ins
                    .extend(block.map(|block| (address, block)));
                Ok(address)
            }
        }
    }

    #[cold]
    pub(super) fn repeat_reallocation(&self, address: usize, size: usize) -> Result<usize> {
        let mut heap = locked(&self.heap);
        let (block, old_size) = match self.space.scratch_size(address) {
            Some(old_size) => (heap.catch_up.stand_ins.remove(&address), old_size),
            None => {
                let block = heap.allocator.block(self.heap_offset_of(address)?);
                let block = block.or_else(|why| super::not_a_block(address, why))?;
                (Some(block), self.space.allocated_pages().end - address)
            }
        };
        let target = match block {
            Some(block) if heap.has_room(block, size) => {
                self.expose(&mut heap, block.start + size);
                self.space.heap().start + block.start
            }
            block => {
                let target = self.space.add_scratch(size, 1)?;
                heap.catch_up
                    .stand_ins
                    .extend(block.map(|block| (target, block)));
                target
            }
        };
        if target != address {
            // SAFETY: both are mapped for that long, and one at least is scratch space of its own.
            unsafe {
                std::ptr::copy_nonoverlapping(
                    address as *const u8,
                    target as *mut u8,
                    size.min(old_size),
                )
            };
            self.space.remove_scratch(address);
        }
        Ok(target)
    }

    /// Lets the range checks accept the heap up to `end`.
    fn expose(&self, heap: &mut Heap, end: usize) {
        let top = end
            .next_multiple_of(page_size())
            .max(self.space.allocated_pages().len());
        heap.high_water = heap.high_water.max(top);
        self.space.set_heap_top(top);
    }

    /// Whether the other PEs' heaps reach as far as `end`.
    pub(crate) fn is_allocated_elsewhere(&self, end: usize) -> bool {
        end <= locked(&self.heap)
            .allocator
            .top()
            .next_multiple_of(page_size())
    }

    /// For a replacement that is joining.
    pub(crate) fn close_scratch_heap(&self) -> Result<()> {
        let mut heap = locked(&self.heap);
        let catch_up = std::mem::take(&mut heap.catch_up);
        if catch_up
            .stand_ins
            .keys()
            .any(|&address| self.space.scratch_size(address).is_some())
        {
            return Error::argument(
                "this PE replaces one that crashed, and allocated a block that has since shrunk \
                 and no longer has room for its first size: repeat the shmem_realloc before joining",
            );
        }
        self.publish(&mut heap)
    }
}
