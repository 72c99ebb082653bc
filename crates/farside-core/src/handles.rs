//! Handles for the objects that programs create and destroy.
//!
//! A handle is a slot's index under a serial number, so a stale or uninitialised one is refused
//! and never followed. Looking one up takes no lock.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

pub type Handle = usize;

const INDEX_BITS: u32 = 32;
/// Above the index in a scratch object's handle.
const SCRATCH: Handle = 1 << (INDEX_BITS - 1);
const FIRST_SEGMENT: usize = 64;

/// Counts the table's insertions, from 1.
pub fn serial_of(handle: Handle) -> u32 {
    (handle >> INDEX_BITS) as u32
}

struct Slot<T> {
    /// 0 while the slot is free.
    handle: AtomicUsize,
    value: AtomicPtr<T>,
}

struct Ledger {
    free: Vec<usize>,
    used: usize,
    serial: u32,
}

pub struct Table<T> {
    /// Each twice as long as the one before, so that slots never move.
    segments: [OnceLock<Box<[Slot<T>]>>; 26],
    ledger: Mutex<Ledger>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self {
            segments: [const { OnceLock::new() }; _],
            ledger: Mutex::new(Ledger {
                free: Vec::new(),
                used: 0,
                serial: 0,
            }),
        }
    }
}

impl<T: Sync> Table<T> {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn position(index: usize) -> (usize, usize) {
        let segment = (index / FIRST_SEGMENT + 1).ilog2() as usize;
        (segment, index + FIRST_SEGMENT - (FIRST_SEGMENT << segment))
    }

    #[inline]
    fn slot(&self, index: usize) -> Option<&Slot<T>> {
        let (segment, offset) = Self::position(index);
        self.segments.get(segment)?.get()?.get(offset)
    }

    fn index_of(handle: Handle) -> usize {
        (handle & (SCRATCH - 1)) >> 1
    }

    /// Gives a handle whose lowest bit is `odd`, and which no predefined handle equals.
    pub fn insert(&self, value: T, odd: bool) -> Handle {
        self.insert_marked(value, odd.into())
    }

    /// For an object whose serial number a [`restore`](Self::restore) will give out again. Its
    /// handle differs from that of any real one, so it stays stale.
    pub fn insert_scratch(&self, value: T, odd: bool) -> Handle {
        self.insert_marked(value, SCRATCH | usize::from(odd))
    }

    fn insert_marked(&self, value: T, marks: Handle) -> Handle {
        let mut ledger = self.ledger();
        let index = ledger.free.pop().unwrap_or(ledger.used);
        ledger.used = ledger.used.max(index + 1);
        ledger.serial = ledger.serial.checked_add(1).unwrap_or(1);
        let handle = (ledger.serial as usize) << INDEX_BITS | index << 1 | marks;
        self.fill(handle, value);
        handle
    }

    /// The caller holds the ledger.
    fn fill(&self, handle: Handle, value: T) {
        let (segment, offset) = Self::position(Self::index_of(handle));
        let empty = |_| Slot {
            handle: AtomicUsize::new(0),
            value: AtomicPtr::default(),
        };
        let slot = &self.segments[segment]
            .get_or_init(|| (0..FIRST_SEGMENT << segment).map(empty).collect())[offset];
        slot.value.store(Box::into_raw(Box::new(value)), Release);
        slot.handle.store(handle, Release);
    }

    /// The insertions so far.
    pub fn serial(&self) -> u32 {
        self.ledger().serial
    }

    /// Leaves only the objects that are `kept`, and `added` under their given handles. Gives the
    /// boxes of the others, at which a thread that a crash has interrupted may still be looking.
    #[must_use]
    pub fn restore(
        &self,
        kept: impl Fn(Handle) -> bool,
        added: Vec<(Handle, T)>,
        serial: u32,
    ) -> Vec<*mut T> {
        let (mut ledger, mut displaced) = (self.ledger(), Vec::new());
        let handles: BTreeSet<Handle> = added.iter().map(|&(handle, _)| handle).collect();
        for slot in (0..ledger.used).filter_map(|index| self.slot(index)) {
            let handle = slot.handle.load(Relaxed);
            if handle != 0 && !kept(handle) && !handles.contains(&handle) {
                slot.handle.store(0, Release);
                displaced.push(slot.value.load(Relaxed));
            }
        }
        for (handle, value) in added {
            let slot = self.slot(Self::index_of(handle));
            let taken = slot.filter(|slot| slot.handle.load(Relaxed) != 0);
            displaced.extend(taken.map(|slot| slot.value.load(Relaxed)));
            ledger.used = ledger.used.max(Self::index_of(handle) + 1);
            self.fill(handle, value);
        }
        let is_free = |&index: &usize| {
            self.slot(index)
                .is_none_or(|slot| slot.handle.load(Relaxed) == 0)
        };
        ledger.free = (0..ledger.used).rev().filter(is_free).collect();
        ledger.serial = serial;
        displaced
    }

    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&T> {
        let slot = self
            .slot(Self::index_of(handle))
            .filter(|slot| handle != 0 && slot.handle.load(Acquire) == handle)?;
        // SAFETY: the value lives until `remove` or `restore`, whose caller frees it only when nobody
        // is using it.
        unsafe { slot.value.load(Acquire).as_ref() }
    }

    /// # Safety
    /// No thread may be using the object, as the standard demands of a program that destroys one.
    pub unsafe fn remove(&self, handle: Handle) -> Option<Box<T>> {
        let (mut ledger, index) = (self.ledger(), Self::index_of(handle));
        let slot = self
            .slot(index)
            .filter(|slot| handle != 0 && slot.handle.load(Relaxed) == handle)?;
        slot.handle.store(0, Release);
        ledger.free.push(index);
        // SAFETY: the pointer came from `insert`, and the ledger's lock lets one caller take it.
        Some(unsafe { Box::from_raw(slot.value.load(Relaxed)) })
    }

    /// The live handles whose objects satisfy `wanted`.
    pub fn find(&self, wanted: impl Fn(&T) -> bool) -> Vec<Handle> {
        let found = self.map(|handle, value| wanted(value).then_some(handle));
        found.into_iter().flatten().collect()
    }

    /// What `look` makes of each live handle and its object.
    pub fn map<U>(&self, look: impl Fn(Handle, &T) -> U) -> Vec<U> {
        // Holding the ledger keeps other threads from removing what `look` is looking at.
        let ledger = self.ledger();
        let handles =
            (0..ledger.used).filter_map(|index| Some(self.slot(index)?.handle.load(Acquire)));
        handles
            .filter_map(|handle| Some(look(handle, self.get(handle)?)))
            .collect()
    }
}
