//! Allocation, and the reuse of blocks that every PE has dropped.

use crate::boundary::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::op::{And, Max};
use crate::staging;
use crate::sym::{Sym, SymVar};
use crate::world::World;
use bytemuck::Pod;
use farside_core::Runtime;
use farside_proto::digest::digest;
use std::any::{TypeId, type_name};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// This PE's blocks, by [name](Block::name).
struct Ledger {
    /// Each with the core's number for it, unless it is a replacement's scratch space.
    held: BTreeMap<u64, Option<u64>>,
    dropped: BTreeSet<u64>,
}

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger {
    held: BTreeMap::new(),
    dropped: BTreeSet::new(),
});

fn ledger() -> MutexGuard<'static, Ledger> {
    LEDGER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// This PE's claim on a block of the heap. No PE frees the block while any PE has one.
pub(crate) struct Block {
    address: usize,
}

impl Block {
    #[inline(always)]
    pub fn address(&self) -> usize {
        self.address
    }

    /// The same on every PE, and different from that of any other block.
    #[inline(always)]
    pub fn name(&self) -> u64 {
        staging::name_of(self.address)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let mut ledger = ledger();
        ledger.held.remove(&self.name());
        ledger.dropped.insert(self.name());
    }
}

fn serial_at(runtime: &Runtime, name: u64) -> Option<u64> {
    let block = runtime.block_around(staging::address_of(name));
    block.map(|block| block.serial)
}

/// After a repair or a rollback, which may have undone allocations. Ends the job if the program
/// still has one of those, since its memory would be handed out again.
pub(crate) fn reconcile(call: Call, runtime: &Runtime) {
    let mut ledger = ledger();
    let is_gone = |(&name, &serial): (&u64, &Option<u64>)| {
        serial.is_none() || serial_at(runtime, name) != serial
    };
    if !runtime.is_catching_up() && ledger.held.iter().any(is_gone) {
        drop(ledger);
        call.fail(
            "the program still has an array whose allocation was undone: \
             drop those allocated since the checkpoint before rolling back",
        );
    }
    let starts_block = |&name: &u64| {
        let serial = serial_at(runtime, name);
        serial.is_some() && serial != serial_at(runtime, name.wrapping_sub(1))
    };
    ledger.dropped.retain(starts_block);
}

impl World {
    /// **Collective.** Allocates an array of `len` zeros on every PE.
    ///
    /// PEs that pass different types or lengths all get an error, as they do when the memory is
    /// not there.
    #[track_caller]
    pub fn alloc<T: Pod>(&self, len: usize) -> Result<Sym<T>> {
        self.allocate(Call::to("alloc"), len, 1)
    }

    /// **Collective.** Like [`alloc`](Self::alloc), at a multiple of `alignment` bytes, which is a
    /// power of two.
    #[track_caller]
    pub fn alloc_aligned<T: Pod>(&self, len: usize, alignment: usize) -> Result<Sym<T>> {
        let call = Call::to("alloc_aligned");
        if !alignment.is_power_of_two() {
            return call.invalid(format!("the alignment {alignment} is not a power of two"));
        }
        self.allocate(call, len, alignment)
    }

    /// **Collective.** Allocates an array in which each PE has its own `values`, all as many.
    #[track_caller]
    pub fn alloc_from<T: Pod>(&self, values: &[T]) -> Result<Sym<T>> {
        self.allocate_from(Call::to("alloc_from"), values)
    }

    /// **Collective.** Allocates a variable in which each PE has its own `value`.
    #[track_caller]
    pub fn alloc_var<T: Pod>(&self, value: T) -> Result<SymVar<T>> {
        self.allocate_from(Call::to("alloc_var"), &[value])
            .map(SymVar)
    }

    /// **Collective.** Changes an array's length, keeping each PE's elements and adding zeros.
    /// After an error the array is as it was.
    #[track_caller]
    pub fn resize<T: Pod>(&self, array: &mut Sym<T>, len: usize) -> Result<()> {
        let call = Call::to("resize");
        let mut resized = self.allocate::<T>(call, len, 1)?;
        let kept = len.min(array.len());
        self.lend_as(call, (&mut *array, &mut resized), |(old, new)| {
            new[..kept].copy_from_slice(&old[..kept]);
        })?;
        *array = resized;
        Ok(())
    }

    /// **Collective.** Frees the arrays that every PE has dropped. Each allocation does this too,
    /// so it is only needed to give memory back to the system sooner.
    #[track_caller]
    pub fn reclaim(&self) -> Result<()> {
        self.agree_and_reclaim(Call::to("reclaim"), []).map(drop)
    }

    fn allocate_from<T: Pod>(&self, call: Call, values: &[T]) -> Result<Sym<T>> {
        let array = self.allocate(call, values.len(), 1)?;
        array.store(values);
        self.collective(call, |runtime, world| runtime.sync(world))?;
        Ok(array)
    }

    pub(crate) fn allocate<T: Pod>(
        &self,
        call: Call,
        len: usize,
        alignment: usize,
    ) -> Result<Sym<T>> {
        const { assert!(size_of::<T>() != 0, "an element must have a size") };
        let (type_id, name) = (TypeId::of::<T>(), type_name::<T>());
        let bytes = len.saturating_mul(size_of::<T>());
        let request = [digest(type_id), len as u64, alignment as u64];
        let block =
            self.allocate_block(call, request, name, bytes, alignment.max(align_of::<T>()))?;
        // SAFETY: the core has checked that all PEs allocated this size and alignment.
        Ok(unsafe { Sym::new(block, len) })
    }

    fn allocate_block(
        &self,
        call: Call,
        request: [u64; 3],
        element: &str,
        bytes: usize,
        alignment: usize,
    ) -> Result<Block> {
        let len = request[1];
        if let Some(differing) = self.agree_and_reclaim(call, request)? {
            let what = ["types", "lengths", "alignments"][differing];
            return call.invalid(format!(
                "PEs pass different {what}: this one asks for {len} of {element}"
            ));
        }
        // Even an empty array has a block, to be named by.
        let (address, known) = self.collective(call, |runtime, _| {
            let address = runtime.allocate(1, bytes.max(1), alignment, true)?;
            Ok((address, runtime.block_around(address)))
        })?;
        if address == 0 {
            let cause = format!("the symmetric heap has no room for {len} of {element}");
            return Err(Error::new(ErrorKind::OutOfMemory, call, cause));
        }
        // A replacement's request is compared with nobody's, and gets its predecessor's block.
        if known.is_some_and(|known| known.len < bytes) || !address.is_multiple_of(alignment) {
            call.fail(format!(
                "this replacement asks for {len} of {element}, which do not fit the array that its \
                 PE allocated here the first time"
            ));
        }
        let (block, serial) = (Block { address }, known.map(|known| known.serial));
        let mut ledger = ledger();
        ledger.held.insert(block.name(), serial);
        ledger.dropped.remove(&block.name());
        Ok(block)
    }

    /// Gives the index of a word on which the PEs differ, if there is one.
    fn agree_and_reclaim<const N: usize>(
        &self,
        call: Call,
        words: [u64; N],
    ) -> Result<Option<usize>> {
        let mut dropped = Vec::from_iter(ledger().dropped.iter().copied());
        // The largest value and the largest complement match only if all values do.
        let mut extremes = [[0; 2]; 4];
        let mine = [digest(&dropped)].into_iter().chain(words);
        for (pair, word) in extremes.iter_mut().zip(mine) {
            *pair = [word, !word];
        }
        self.reduce_private(call, extremes[..1 + N].as_flattened_mut(), &Max)?;
        let differs = |&[largest, complement]: &[u64; 2]| largest != !complement;

        if differs(&extremes[0]) {
            dropped = self.held_by_none(call, &dropped)?;
        }
        for name in dropped {
            // Forgotten first, so that a crash can only leak it.
            ledger().dropped.remove(&name);
            self.collective(call, |runtime, _| runtime.free(staging::address_of(name)))?;
        }
        Ok(extremes[1..1 + N].iter().position(differs))
    }

    /// Those on the longest list of dropped blocks that no PE holds. After a crash, a PE may have
    /// neither held nor dropped a block.
    fn held_by_none(&self, call: Call, dropped: &[u64]) -> Result<Vec<u64>> {
        let mut longest = [(dropped.len() as u64) << 32 | self.my_pe() as u64];
        self.reduce_private(call, &mut longest, &Max)?;
        let mut candidates = dropped.to_vec();
        candidates.resize((longest[0] >> 32) as usize, 0);
        self.broadcast_private(call, &mut candidates, longest[0] as u32 as usize)?;
        let is_unheld = |name: &u64| {
            !staging::holds(staging::address_of(*name)) && !ledger().held.contains_key(name)
        };
        let mut votes = Vec::from_iter(candidates.iter().map(|name| u8::from(is_unheld(name))));
        self.reduce_private(call, &mut votes, &And)?;
        let unanimous = candidates
            .into_iter()
            .zip(votes)
            .filter(|&(_, vote)| vote != 0);
        Ok(unanimous.map(|(name, _)| name).filter(is_unheld).collect())
    }
}
