//! Saving the allocator's records, and adopting those of another PE or time.

use super::{Budget, Heap};
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::runtime::Runtime;
use farside_proto::allocator::{Allocator, Block, NotABlock, Peaks};
use farside_proto::repair::HeapRecords;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Records {
    budget: Budget,
    allocations: u64,
    refusals: Vec<u64>,
    blocks: Vec<Block>,
    peaks: Peaks,
}

impl Heap {
    pub fn allocations(&self) -> u64 {
        self.allocations
    }

    /// For a replacement, which does not repeat the allocations up to this one.
    pub fn skip_to(&mut self, allocations: u64) {
        self.catch_up.repeated = allocations;
    }
}

impl Runtime {
    /// The live block that contains `address`.
    pub fn block_around(&self, address: usize) -> Option<Block> {
        let offset = address.checked_sub(self.space.heap().start)?;
        if self.space.team_pages().contains(&address) {
            return self.team_block_around(offset);
        }
        let allocator = &locked(&self.heap).allocator;
        match allocator.block(offset) {
            Err(NotABlock::Interior(bytes)) => allocator.block(offset - bytes).ok(),
            block => block.ok(),
        }
    }

    pub(crate) fn heap_records(&self) -> Result<HeapRecords> {
        let heap = locked(&self.heap);
        let records = Records {
            budget: heap.budget,
            allocations: heap.allocations,
            refusals: heap.refusals.clone(),
            blocks: heap.allocator.blocks().collect(),
            peaks: heap.allocator.peaks().clone(),
        };
        Ok(HeapRecords {
            operations: heap.operations,
            encoded: postcard::to_stdvec(&records).map_err(Error::damaged)?,
        })
    }

    /// With no records, only shows the heap to a new network.
    pub(crate) fn adopt_heap_records(&self, records: Option<&HeapRecords>) -> Result<()> {
        let mut heap = locked(&self.heap);
        if let Some(HeapRecords {
            operations,
            encoded,
        }) = records
        {
            let records: Records = postcard::from_bytes(encoded).map_err(Error::damaged)?;
            if records.budget.span() > self.space.heap().len() {
                return Error::argument(
                    "this node has too little address space for the job's heap",
                );
            }
            if self.is_catching_up() {
                heap.catch_up.blocks = records
                    .blocks
                    .iter()
                    .map(|&block| (block.serial, block))
                    .collect();
            }
            heap.allocator =
                Allocator::with_blocks(records.budget.capacity(), records.blocks, records.peaks);
            (heap.budget, heap.refusals) = (records.budget, records.refusals);
            (heap.allocations, heap.operations) = (records.allocations, *operations);
        }
        self.publish(&mut heap)
    }
}
