//! Collective allocation from the symmetric heap.

use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::link;
use crate::mailbox::{Call, Kind, Round};
use crate::observe::observed;
use crate::runtime::Runtime;
use crate::{check, ending};
use farside_proto::allocator::{Allocator, GRAIN, NotABlock};
use farside_proto::size::Bytes;
use farside_sys::address::Owner;
use farside_sys::mapping::{HUGE_PAGE, page_size};

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

mod budget;
mod catch_up;
mod records;
mod teams;

pub(crate) use budget::Budget;
pub use teams::Usage;
pub(crate) use teams::{TeamBlocks, TeamHeap};

/// A freed block of this size goes back to the system. Smaller ones tend to be allocated again.
const WORTH_RETURNING: usize = 32 << 20;
/// From this size, dropping pages is quicker than zeroing them, and commits nothing.
const WORTH_DROPPING: usize = 4 << 20;

/// A replacement repeats this many failed allocations as failures.
const REMEMBERED_REFUSALS: usize = 4096;

pub(crate) struct Heap {
    allocator: Allocator,
    pub budget: Budget,
    /// Everything from here up is still zero.
    high_water: usize,
    /// A network card may be holding on to the pages below this, so they must stay.
    pinned: usize,
    /// The allocations so far, which number the blocks, and the numbers of those that failed.
    allocations: u64,
    refusals: Vec<u64>,
    /// The collective calls so far.
    operations: u64,
    catch_up: catch_up::CatchUp,
}

impl Heap {
    pub fn new(budget: Budget) -> Self {
        Self {
            allocator: Allocator::new(budget.capacity()),
            budget,
            high_water: 0,
            pinned: 0,
            allocations: 0,
            refusals: Vec::new(),
            operations: 0,
            catch_up: catch_up::CatchUp::default(),
        }
    }

    fn allocate(&mut self, size: usize, alignment: usize, serial: u64) -> Option<Range<usize>> {
        (self.affords(size) && alignment <= self.budget.alignment())
            .then(|| self.allocator.allocate(size, alignment, serial))?
    }

    /// The whole pages of `range` that may go back to the system, if it has `worthwhile` bytes.
    fn droppable(&self, range: &Range<usize>, worthwhile: usize) -> Option<Range<usize>> {
        let start = range.start.max(self.pinned);
        ((start..range.end).len() >= worthwhile)
            .then(|| start.next_multiple_of(page_size())..range.end / page_size() * page_size())
    }

    fn affords(&self, more: usize) -> bool {
        self.budget
            .affords(self.allocator.in_use().saturating_add(more))
    }
}

impl Runtime {
    /// Collective. Allocates `count` times `size` bytes, or gives null. Nothing gives null at once.
    pub fn allocate(
        &self,
        count: usize,
        size: usize,
        alignment: usize,
        zeroed: bool,
    ) -> Result<usize> {
        observed!(
            Collective::Allocate {
                bytes: count.saturating_mul(size)
            }
            .on(self.world()),
            self.allocate(count, size, alignment, zeroed)
        );
        let wanted = count as u128 * size as u128;
        if wanted == 0 {
            return Ok(0);
        }
        let size = usize::try_from(wanted).unwrap_or(usize::MAX);
        let call = Call::new(Kind::Allocate, alignment.max(GRAIN).ilog2(), size as u64);
        let garbage = (!zeroed && check::scribbles_on(size)).then_some(size);
        let size = check::with_red_zone(size);
        if self.is_catching_up() {
            return self.repeat_allocation(size, alignment, zeroed);
        }
        let mut heap = locked(&self.heap);
        // Peers may write to the block once this PE has arrived. Unless it must be zeroed or shown to the
        // network first, the allocator works while the other PEs' flags are on their way.
        let early = self.arrive_early(call, !zeroed && garbage.is_none())?;
        let (dirty, serial) = (heap.high_water, heap.allocations + 1);
        (heap.allocations, heap.operations) = (serial, heap.operations + 1);
        let block = heap.allocate(size, alignment, serial);
        if block.is_none() && heap.refusals.len() < REMEMBERED_REFUSALS {
            heap.refusals.push(serial);
        }
        self.publish(&mut heap)?;
        if let Some(block) = block.as_ref().filter(|_| zeroed) {
            self.zero(&heap, block.start..block.end.min(dirty))?;
        }
        if let Some((block, bytes)) = block.as_ref().zip(garbage) {
            // SAFETY: the program and its peers don't have the block yet.
            unsafe {
                ((self.space.heap().start + block.start) as *mut u8).write_bytes(0xa5, bytes)
            };
        }
        self.finish_barrier(early, call)?;
        Ok(self.address_or_null(&heap, block, wanted, alignment))
    }

    /// Collective, unless `address` is null.
    pub fn free(&self, address: usize) -> Result<()> {
        observed!(
            Collective::Free { block: address }.on(self.world()),
            self.free(address)
        );
        if address == 0 || self.is_catching_up() {
            self.space.remove_scratch(address);
            return Ok(());
        }
        let mut heap = locked(&self.heap);
        heap.operations += 1;
        let start = self.heap_offset_of(address)?;
        let call = Call::new(Kind::Free, 0, start as u64);
        let early = self.arrive_early(call, true)?;
        let block = heap
            .allocator
            .free(start)
            .or_else(|why| not_a_block(address, why))?;
        self.finish_barrier(early, call)?;
        self.publish(&mut heap)?;
        self.release(&heap, block)
    }

    /// Collective. Gives null, and leaves the block alone, if it can't have `size` bytes.
    pub fn reallocate(&self, address: usize, size: usize) -> Result<usize> {
        observed!(
            Collective::Reallocate {
                block: address,
                bytes: size
            }
            .on(self.world()),
            self.reallocate(address, size)
        );
        if address == 0 {
            return self.allocate(1, size, GRAIN, false);
        }
        if size == 0 {
            return self.free(address).map(|()| 0);
        }
        let (wanted, size) = (size, check::with_red_zone(size));
        if self.is_catching_up() {
            return self.repeat_reallocation(address, size);
        }
        let mut heap = locked(&self.heap);
        heap.operations += 1;
        let start = self.heap_offset_of(address)?;
        let old = heap
            .allocator
            .block(start)
            .or_else(|why| not_a_block(address, why))?;
        let (block, old) = (old, old.range());
        let call = Call::new(Kind::Reallocate, Call::digest(start as u64), wanted as u64);
        self.finish_barrier(None, call)?;

        let affordable = heap.affords(size.saturating_sub(old.len()));
        let mut new = affordable
            .then(|| heap.allocator.resize(old.clone(), size))
            .flatten();
        if let Some(resized) = &new {
            self.release(&heap, resized.end..old.end)?;
        } else if heap.affords(size)
            && let Some(moved) = heap.allocator.allocate_successor(block, size)
        {
            let target = self.space.heap().start + moved.start;
            // SAFETY: both blocks are live and distinct, and no peer uses them between the rounds.
            unsafe {
                std::ptr::copy_nonoverlapping(address as *const u8, target as *mut u8, old.len())
            };
            let freed = heap
                .allocator
                .free(start)
                .or_else(|why| not_a_block(address, why))?;
            self.release(&heap, freed)?;
            new = Some(moved);
        }
        self.publish(&mut heap)?;
        self.finish_barrier(None, call)?;
        Ok(self.address_or_null(&heap, new, wanted as u128, GRAIN))
    }

    /// Frees every block, once no PE uses any.
    pub(crate) fn clear_heap(&self) -> Result<()> {
        let mut heap = locked(&self.heap);
        self.space.discard(0..heap.high_water)?;
        *heap = Heap::new(heap.budget);
        self.clear_team_heap()?;
        self.publish(&mut heap)?;
        Ok(())
    }

    /// Lets the range checks see the heap's new extent.
    fn publish(&self, heap: &mut Heap) -> Result<()> {
        // Memory is symmetric a page at a time, and some programs do stray past their last block.
        let top = heap.allocator.top().next_multiple_of(page_size());
        self.space.set_heap_top(top);
        if top > heap.high_water {
            let dumped = top.next_multiple_of(HUGE_PAGE);
            if dumped > heap.high_water.next_multiple_of(HUGE_PAGE) {
                self.space.dump_heap(dumped);
            }
            heap.high_water = top;
        }
        if let Some(link) = link::current() {
            let unpinned = self.show_heap_to(link)?;
            heap.pinned = if link.network.pins_memory() {
                unpinned
            } else {
                0
            };
        }
        Ok(())
    }

    #[inline(always)]
    fn arrive_early(&self, call: Call, allowed: bool) -> Result<Option<Round<'_>>> {
        let round = (allowed && self.world().span.is_none() && !crate::tags::is_logging())
            .then(|| self.waiter.arrive(&self.world().mailbox, call));
        despite_crash(round.transpose())
    }

    #[inline(always)]
    fn finish_barrier(&self, early: Option<Round>, call: Call) -> Result<()> {
        despite_crash(match early {
            Some(round) => round.complete().map(drop),
            None => self.complete_and_meet(self.world(), call),
        })
    }

    fn address_or_null(
        &self,
        heap: &Heap,
        block: Option<Range<usize>>,
        wanted: u128,
        alignment: usize,
    ) -> usize {
        if let Some(block) = block {
            return self.space.heap().start + block.start;
        }
        if self.process.pe == 0
            && !self
                .process
                .header()
                .allocation_reported
                .swap(true, Relaxed)
        {
            let limit = heap
                .budget
                .explain(heap.allocator.in_use(), wanted, alignment);
            let text = format!(
                "a symmetric allocation of {} returns null: {limit}",
                Bytes(wanted)
            );
            ending::warn(self.process.pe, &text);
        }
        0
    }

    fn heap_offset_of(&self, address: usize) -> Result<usize> {
        if self.space.team_pages().contains(&address) {
            return Error::argument(format!(
                "ptr ({address:#x}) is a team's block, which only shmemx_team_free takes"
            ));
        }
        let heap = self.space.heap();
        if heap.contains(&address) {
            return Ok(address - heap.start);
        }
        let whereabouts = match self.space.find(address) {
            Some(_) => "a global variable".to_owned(),
            None => Owner::of(address).to_string(),
        };
        Error::argument(format!(
            "ptr ({address:#x}) did not come from shmem_malloc: it is {whereabouts}"
        ))
    }

    fn zero(&self, heap: &Heap, range: Range<usize>) -> Result<()> {
        let pages = heap
            .droppable(&range, WORTH_DROPPING)
            .unwrap_or(range.start..range.start);
        for edge in [range.start..pages.start, pages.end..range.end] {
            // SAFETY: the range is in a block that the program and its peers don't have yet.
            unsafe {
                std::ptr::write_bytes(
                    (self.space.heap().start + edge.start) as *mut u8,
                    0,
                    edge.len(),
                )
            };
        }
        self.space.discard(pages)
    }

    fn release(&self, heap: &Heap, freed: Range<usize>) -> Result<()> {
        heap.droppable(&freed, WORTH_RETURNING)
            .map_or(Ok(()), |pages| self.space.discard(pages))
    }
}

/// A crash takes only the barrier out of a call. A program that has not noticed gets its memory,
/// and the repair gives every PE the same records.
#[inline(always)]
fn despite_crash<T: Default>(outcome: Result<T>) -> Result<T> {
    match outcome {
        Err(error) if matches!(*error, Error::Crashed) => Ok(T::default()),
        outcome => outcome,
    }
}

fn not_a_block<T>(address: usize, why: NotABlock) -> Result<T> {
    Error::argument(match why {
        NotABlock::Interior(bytes) => {
            format!("ptr ({address:#x}) points {bytes} bytes into a block, not at its start")
        }
        NotABlock::Free => {
            format!("ptr ({address:#x}) is not allocated: this looks like a double free")
        }
    })
}
