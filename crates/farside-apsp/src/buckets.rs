//! Reached vertices, by ranges of distance.

use farside::{Pod, Zeroable};
use std::collections::BTreeMap;

/// The buckets that have a slot. Later ones wait in a map, by window.
const WINDOW: u64 = 1024;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "farside::bytemuck")]
#[repr(C)]
pub struct Reached {
    pub distance: f64,
    pub vertex: u64,
}

/// Hands out buckets in ascending order, at a cost that does not depend on the gaps between them.
pub struct Buckets {
    per_distance: f64,
    window: u64,
    /// Nothing goes into a bucket before this one.
    floor: u64,
    slots: Vec<Vec<Reached>>,
    /// A bit for each slot that holds anything.
    occupied: [u64; WINDOW as usize / 64],
    later: BTreeMap<u64, Vec<Reached>>,
}

impl Buckets {
    pub fn new(width: f64) -> Self {
        Self {
            per_distance: width.recip(),
            window: 0,
            floor: 0,
            slots: vec![Vec::new(); WINDOW as usize],
            occupied: [0; _],
            later: BTreeMap::new(),
        }
    }

    pub fn clear(&mut self) {
        if self.first().is_some() {
            self.slots.iter_mut().for_each(Vec::clear);
            self.later.clear();
        }
        (self.window, self.floor, self.occupied) = (0, 0, [0; _]);
    }

    /// Buckets are numbered exactly up to 2^53. Above that each distance has its own, so that a
    /// few huge weights can't put the rest of a search into one.
    #[inline]
    fn bucket_of(&self, distance: f64) -> u64 {
        const EXACT: u64 = 1 << 53;
        match distance * self.per_distance {
            scaled if scaled < EXACT as f64 => scaled as i64 as u64,
            _ => EXACT + distance.to_bits(),
        }
    }

    /// If its bucket has been taken, it goes into the next.
    #[inline]
    pub fn push(&mut self, reached: Reached) {
        let bucket = self.bucket_of(reached.distance).max(self.floor);
        if bucket / WINDOW == self.window {
            let slot = (bucket % WINDOW) as usize;
            self.slots[slot].push(reached);
            self.occupied[slot / 64] |= 1 << (slot % 64);
        } else {
            self.later.entry(bucket / WINDOW).or_default().push(reached);
        }
    }

    /// No bucket before this one holds anything.
    pub fn first(&self) -> Option<u64> {
        match self.occupied.iter().position(|&bits| bits != 0) {
            Some(word) => {
                let slot = word as u64 * 64 + u64::from(self.occupied[word].trailing_zeros());
                Some(self.window * WINDOW + slot)
            }
            None => Some(self.later.first_key_value()?.0 * WINDOW),
        }
    }

    /// Empties `bucket`, which must not be after the [first](Self::first).
    pub fn take(&mut self, bucket: u64) -> impl Iterator<Item = Reached> {
        if bucket / WINDOW != self.window {
            self.window = bucket / WINDOW;
            let due = self.later.remove(&self.window).unwrap_or_default();
            due.into_iter().for_each(|reached| self.push(reached));
        }
        self.floor = bucket + 1;
        let slot = (bucket % WINDOW) as usize;
        self.occupied[slot / 64] &= !(1 << (slot % 64));
        self.slots[slot].drain(..)
    }
}
