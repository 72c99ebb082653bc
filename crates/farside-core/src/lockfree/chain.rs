//! A hash chain in shared memory. It only grows, at the head, so it needs no lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

pub type Key = [u64; 3];

/// The offset of the first entry, or 0.
#[repr(transparent)]
pub struct Chain(AtomicU64);

#[repr(C)]
pub struct Entry {
    key: [AtomicU64; 3],
    next: AtomicU64,
}

impl Entry {
    /// All zeros for an entry that is in no chain.
    pub fn key(&self) -> Key {
        self.key.each_ref().map(|word| word.load(Relaxed))
    }
}

impl Chain {
    /// The offset of the one entry with this key. If there is none, it adds the one that `fresh`
    /// gives, and it may call that again after losing a race.
    pub fn find_or_add<'a, E>(
        &self,
        key: Key,
        entry_at: impl Fn(u64) -> Result<&'a Entry, E>,
        mut fresh: impl FnMut() -> Result<u64, E>,
    ) -> Result<u64, E> {
        let mut head = self.0.load(Acquire);
        loop {
            let mut offset = head;
            while offset != 0 {
                let entry = entry_at(offset)?;
                if entry.key() == key {
                    return Ok(offset);
                }
                offset = entry.next.load(Relaxed);
            }
            let offset = fresh()?;
            let entry = entry_at(offset)?;
            for (slot, word) in entry.key.iter().zip(key) {
                slot.store(word, Relaxed);
            }
            entry.next.store(head, Relaxed);
            match self.0.compare_exchange(head, offset, AcqRel, Acquire) {
                Ok(_) => return Ok(offset),
                Err(newer) => head = newer,
            }
        }
    }
}
