//! The operations that are held back, and the orders in which fences let them leave.

use crate::handles::Handle;
use std::collections::BTreeMap;

/// A fence orders only the operations of one context towards one PE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stream {
    pub context: Handle,
    pub pe: u32,
}

pub(super) struct Entry<T> {
    pub stream: Stream,
    /// Counts the PE's operations.
    pub number: u64,
    /// False for a get, which no fence orders.
    is_ordered: bool,
    /// Once a fence has followed it: the number of the first operation after that fence.
    precedes: Option<u64>,
    rank: u32,
    pub item: T,
}

impl<T> Entry<T> {
    pub fn is_fenced(&self) -> bool {
        self.precedes.is_some()
    }
}

pub(super) struct Backlog<T> {
    /// Oldest first.
    entries: Vec<Entry<T>>,
    next_number: u64,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            next_number: 0,
        }
    }
}

impl<T> Backlog<T> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    /// The number that ends the older half. There must be an entry.
    pub fn middle(&self) -> u64 {
        self.entries[(self.len() - 1) / 2].number
    }

    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().map(|entry| &entry.item)
    }

    /// Gives the entry's number.
    pub fn push(&mut self, stream: Stream, is_ordered: bool, rank: u32, item: T) -> u64 {
        let number = self.next_number;
        self.next_number += 1;
        self.entries.push(Entry {
            stream,
            number,
            is_ordered,
            precedes: None,
            rank,
            item,
        });
        number
    }

    pub fn fence(&mut self, covers: impl Fn(Stream) -> bool) {
        for entry in &mut self.entries {
            if entry.is_ordered && covers(entry.stream) {
                entry.precedes.get_or_insert(self.next_number);
            }
        }
    }

    /// Removes the `chosen` entries and those that must precede them. They come by rank, as far as
    /// the fences allow.
    pub fn take(&mut self, chosen: impl Fn(&Entry<T>) -> bool) -> Vec<Entry<T>> {
        let ordered = self.entries.iter().filter(|entry| entry.is_ordered);
        let newest: BTreeMap<Stream, u64> = ordered
            .filter(|entry| chosen(entry))
            .map(|entry| (entry.stream, entry.number))
            .collect();
        let is_needed = |entry: &Entry<T>| {
            let is_before = |first| newest.get(&entry.stream).is_some_and(|&last| first <= last);
            chosen(entry) || entry.precedes.is_some_and(is_before)
        };
        let mut taken: Vec<_> = self.entries.extract_if(.., |e| is_needed(e)).collect();
        // Each stream's fenced entries keep their order, but take the ranks' turns among the others.
        taken.sort_by_key(|entry| (entry.stream, entry.precedes.unwrap_or(u64::MAX), entry.rank));
        for run in taken.chunk_by_mut(|a, b| a.stream == b.stream) {
            let mut ranks: Vec<u32> = run.iter().map(|entry| entry.rank).collect();
            ranks.sort_unstable();
            for (entry, rank) in run.iter_mut().zip(ranks) {
                entry.rank = rank;
            }
        }
        taken.sort_by_key(|entry| entry.rank);
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everything_leaves_once_and_only_fences_keep_the_order() {
        let mut dice = 1u64;
        let mut below = |limit: u64| {
            dice = dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (dice >> 33) % limit
        };
        // An item is the number of its stream's fences so far.
        let (mut backlog, mut fences, mut left) = (Backlog::default(), BTreeMap::new(), Vec::new());
        for _ in 0..20_000 {
            let (context, pe) = (below(2) as Handle, below(2) as u32);
            let stream = Stream { context, pe };
            let fences: &mut u32 = fences.entry(stream).or_default();
            match (below(16), below(5)) {
                (0, kind) => left.extend(backlog.take(|entry| entry.number % 5 == kind)),
                (1..4, _) => {
                    backlog.fence(|other| other == stream);
                    *fences += 1;
                }
                (_, kind) => _ = backlog.push(stream, kind != 0, below(8) as u32, *fences),
            }
        }
        left.extend(backlog.take(|_| true));

        let (mut latest, mut overtaken) = (BTreeMap::new(), 0);
        for entry in left.iter().filter(|entry| entry.is_ordered) {
            let now = (entry.item, entry.number);
            let (fences, number) = latest.insert(entry.stream, now).unwrap_or_default();
            assert!(fences <= entry.item, "an operation has passed a fence");
            overtaken += usize::from(number > entry.number);
        }
        assert!(overtaken > left.len() / 10);
        left.sort_by_key(|entry| entry.number);
        let numbers = left.iter().map(|entry| entry.number);
        assert!(numbers.eq(0..backlog.next_number()));
    }
}
