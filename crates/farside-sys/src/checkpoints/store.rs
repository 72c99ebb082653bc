//! Checkpoints in the node's file, where they outlive the PEs.
//!
//! Every PE of the job has a shelf on every node. On its own node that holds its parts, and on
//! another their copies. A shelf that is not used costs nothing. Each has one writer at a time.

use crate::job::{Node, layout};
use crate::mapping::{Mapping, page_size};
use crate::roster::MAX_PES;
use crate::{headroom, pages};
use farside_proto::checkpoint::Id;
use farside_proto::checkpoint::format::{self, Contents};
use farside_proto::checkpoint::survey::Memory;
use farside_proto::size::Bytes;
use rustix::mm::{Advice, madvise};
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, fence};

/// The newest commit, the next one, and one that is being written to disk.
pub const SLOTS: usize = 3;

/// Memory is taken in steps, with a look at what is left before each, since neighbours take it too.
const STEP: u64 = 32 << 20;
const _: () = assert!(MAX_PES as usize * size_of::<Shelf>() <= layout::SHELVES_BYTES as usize);

/// An [`Id`] in shared memory.
#[repr(transparent)]
pub struct Mark(AtomicU64);

impl Mark {
    pub fn get(&self) -> Id {
        Id(self.0.load(SeqCst))
    }

    pub fn set(&self, id: Id) {
        self.0.store(id.0, SeqCst);
    }

    /// Says whether `id` was news.
    pub fn advance(&self, id: Id) -> bool {
        self.0.fetch_max(id.0, SeqCst) < id.0
    }
}

#[repr(C)]
struct Record {
    /// Set only while the part is complete.
    id: Mark,
    bytes: AtomicU64,
    /// How much memory the slot has taken.
    capacity: AtomicU64,
}

/// The marks mean what they do in [`Memory`].
#[repr(C, align(128))]
pub struct Shelf {
    records: [Record; SLOTS],
    pub begun: Mark,
    pub ready: Mark,
    pub committed: Mark,
}

impl Shelf {
    pub fn memory(&self) -> Memory {
        Memory {
            held: self.records.each_ref().map(|record| record.id.get()),
            begun: self.begun.get(),
            ready: self.ready.get(),
            committed: self.committed.get(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pe: u32,
    index: usize,
}

impl Slot {
    fn offset(self) -> u64 {
        layout::SLOTS + (u64::from(self.pe) * SLOTS as u64 + self.index as u64) * layout::SLOT_BYTES
    }
}

/// One process's view of a node's shelves.
pub struct Store {
    file: File,
    shelves: Mapping,
    pes: u32,
    /// Slots stay mapped, since faulting their pages in again would cost more than the copy.
    views: BTreeMap<Slot, Mapping>,
}

impl Store {
    /// `pes` is the job's size at launch.
    pub fn open(node: &Node, pes: u32) -> io::Result<Self> {
        let len = pes as usize * size_of::<Shelf>();
        Ok(Self {
            file: node.memory().try_clone_to_owned()?.into(),
            shelves: map(node.memory(), layout::SHELVES, len)?,
            pes,
            views: BTreeMap::new(),
        })
    }

    pub fn shelf(&self, pe: u32) -> &Shelf {
        assert!(pe < self.pes);
        // SAFETY: the mapping has a shelf for each PE, which is all atomics and valid for any bytes.
        unsafe { &*(self.shelves.start() as *const Shelf).add(pe as usize) }
    }

    fn record(&self, slot: Slot) -> &Record {
        &self.shelf(slot.pe).records[slot.index]
    }

    /// The slots of `pe` that hold none of `kept`.
    fn others(&self, pe: u32, kept: &[Id]) -> Vec<Slot> {
        let is_free = |id| id == Id::NONE || !kept.contains(&id);
        let slots = (0..SLOTS).map(|index| Slot { pe, index });
        slots.filter(|&slot| is_free(self.id(slot))).collect()
    }

    /// Which complete part the slot holds.
    pub fn id(&self, slot: Slot) -> Id {
        // A reader that does not own the shelf asks this after it has read the data.
        fence(SeqCst);
        self.record(slot).id.get()
    }

    pub fn bytes(&self, slot: Slot) -> u64 {
        self.record(slot).bytes.load(SeqCst)
    }

    pub fn find(&self, pe: u32, id: Id) -> Option<Slot> {
        let mut slots = (0..SLOTS).map(|index| Slot { pe, index });
        slots.find(|&slot| id != Id::NONE && self.id(slot) == id)
    }

    /// Empties a slot that holds neither of `kept`, and gives it memory for `bytes`.
    pub fn claim(&mut self, pe: u32, bytes: u64, kept: [Id; 2]) -> io::Result<Slot> {
        if bytes > layout::SLOT_BYTES {
            let limit = Bytes(layout::SLOT_BYTES.into());
            return Err(io::Error::other(format!("the limit is {limit} a PE")));
        }
        let capacity = |slot: &Slot| self.record(*slot).capacity.load(SeqCst);
        let slot = self.others(pe, &kept).into_iter().max_by_key(capacity);
        let slot = slot.expect("a shelf has more slots than are kept");
        self.record(slot).id.set(Id::NONE);
        fence(SeqCst);
        self.record(slot).bytes.store(bytes, SeqCst);
        let wanted = bytes.next_multiple_of(page_size() as u64);
        if wanted < self.record(slot).capacity.load(SeqCst) / 2 {
            self.trim(slot, wanted)?;
        }
        self.grow(slot, wanted).or_else(|error| {
            self.trim(slot, 0)?;
            Err(error)
        })?;
        Ok(slot)
    }

    fn grow(&mut self, slot: Slot, wanted: u64) -> io::Result<()> {
        let mut taken = self.record(slot).capacity.load(SeqCst);
        while taken < wanted {
            if let Some(left) = headroom::memory_left().filter(|&left| left < wanted - taken) {
                let [more, left] = [wanted - taken, left].map(|bytes| Bytes(bytes.into()));
                return Err(io::Error::new(
                    io::ErrorKind::OutOfMemory,
                    format!("it needs {more} more, and only {left} of memory are available"),
                ));
            }
            let (start, step) = (self.view(slot)?.cast::<u8>(), STEP.min(wanted - taken));
            self.record(slot).capacity.store(taken + step, SeqCst);
            let pages = start.wrapping_add(taken as usize).cast();
            // SAFETY: the advice changes no byte. A kernel that lacks it commits pages on touch.
            let _ = unsafe { madvise(pages, step as usize, Advice::LinuxPopulateWrite) };
            taken += step;
        }
        Ok(())
    }

    fn trim(&mut self, slot: Slot, capacity: u64) -> io::Result<()> {
        // Unmapping makes a network library drop its registration of the pages.
        self.views.remove(&slot);
        let end = slot.offset() + layout::SLOT_BYTES;
        pages::discard(self.file.as_fd(), slot.offset() + capacity..end)?;
        self.record(slot).capacity.store(capacity, SeqCst);
        Ok(())
    }

    /// The slot's bytes. They stay mapped until it is next claimed or released.
    pub fn view(&mut self, slot: Slot) -> io::Result<*mut [u8]> {
        let len = self.bytes(slot) as usize;
        let start = match self.views.get(&slot) {
            Some(view) if view.range().len() >= len => view.start(),
            _ => {
                // The slack spares a part that grows a new mapping each time.
                let room = (len + len / 4).next_multiple_of(page_size());
                let view = map(&self.file, slot.offset(), room)?;
                let start = view.start();
                self.views.insert(slot, view);
                start
            }
        };
        Ok(std::ptr::slice_from_raw_parts_mut(start as *mut u8, len))
    }

    /// Marks a claimed slot as complete.
    pub fn seal(&self, slot: Slot, id: Id) {
        // Large copies use stores that only a full fence orders.
        fence(SeqCst);
        self.record(slot).id.set(id);
    }

    /// Forgets the parts of `pe` from attempts after `id`. The slots keep their memory.
    pub fn forget_after(&self, pe: u32, id: Id) {
        let marks = self.shelf(pe).records.iter().map(|record| &record.id);
        marks
            .filter(|mark| mark.get() > id)
            .for_each(|mark| mark.set(Id::NONE));
    }

    /// The newest part of `pe` from before `id`.
    pub fn before(&self, pe: u32, id: Id) -> Id {
        let held = self.shelf(pe).memory().held.into_iter();
        held.filter(|&held| held < id).max().unwrap_or_default()
    }

    /// Gives back the memory of the slots that hold none of `kept`.
    pub fn release(&mut self, pe: u32, kept: &[Id]) -> io::Result<()> {
        for slot in self.others(pe, kept) {
            if self.record(slot).capacity.load(SeqCst) > 0 {
                self.record(slot).id.set(Id::NONE);
                self.trim(slot, 0)?;
            }
        }
        Ok(())
    }

    /// Reads a slot without mapping it.
    pub fn read(&self, slot: Slot, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, slot.offset() + offset)
    }

    pub fn contents(&self, slot: Slot) -> io::Result<Contents> {
        let mut header = vec![0; format::PREAMBLE_BYTES];
        let overwritten = |_| io::Error::other("something has overwritten it");
        self.read(slot, 0, &mut header)?;
        header.resize(format::header_bytes(&header).map_err(overwritten)?, 0);
        self.read(slot, 0, &mut header)?;
        Contents::parse(&header).map_err(overwritten)
    }
}

/// Maps a part of the node's file that a forked child does not inherit.
pub(super) fn map(file: impl AsFd, offset: u64, len: usize) -> io::Result<Mapping> {
    let mapping = Mapping::shared(file, offset, len, 0)?;
    // SAFETY: a child is no PE, and never looks at checkpoints.
    unsafe { madvise(mapping.start() as _, len, Advice::LinuxDontFork)? };
    Ok(mapping)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shelf_takes_a_third_slot_only_for_a_pinned_part_and_gives_it_back() {
        const MIB: u64 = 1 << 20;
        let node = Node::create(&[0]).unwrap();
        let mebibytes = || rustix::fs::fstat(node.memory()).unwrap().st_blocks as u64 * 512 / MIB;
        let (mut store, pe) = (Store::open(&node, MAX_PES).unwrap(), MAX_PES - 1);
        let mut save = |id: u64, pinned| {
            let slot = store.claim(pe, 8 * MIB, [Id(id - 1), Id(pinned)]).unwrap();
            // SAFETY: the slot is mapped, and this test alone uses it.
            unsafe { (*store.view(slot).unwrap()).fill(id as u8) };
            store.seal(slot, Id(id));
        };
        (1..=4).for_each(|id| save(id, 0));
        assert_eq!(mebibytes() / 8, 2);
        (5..=8).for_each(|id| save(id, 4));
        assert_eq!(mebibytes() / 8, 3);

        let mut other = Store::open(&node, MAX_PES).unwrap();
        let mut byte = [0];
        let pinned = other.find(pe, Id(4)).unwrap();
        other.read(pinned, 8 * MIB - 1, &mut byte).unwrap();
        assert_eq!((byte, other.find(pe, Id(6))), ([4], None));
        other.release(pe, &[Id(8)]).unwrap();
        assert_eq!(mebibytes() / 8, 1);
    }
}
