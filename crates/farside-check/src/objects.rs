//! The variables and heap blocks that addresses lie in.

use crate::access::Step;
use crate::sites::Sites;
use farside_proto::check::{GLOBALS, PRIVATE};
use std::collections::BTreeMap;
use std::ops::Range;

/// A wider gap between two variables may hold something that has no symbol.
const WIDEST_PADDING: u64 = 64;

#[derive(Clone, Copy)]
pub struct Block {
    pub start: u64,
    pub end: u64,
    pub allocated: Step,
    pub freed: Option<Step>,
}

/// One PE's blocks, by start. A freed one stays until its place is taken.
#[derive(Default)]
pub struct Heap(BTreeMap<u64, Block>);

impl Heap {
    pub fn allocate(&mut self, bytes: Range<u64>, allocated: Step) {
        let Range { start, end } = bytes;
        while let Some((&old, block)) = self.0.range(..end).next_back()
            && block.end > start
        {
            self.0.remove(&old);
        }
        let freed = None;
        self.0.insert(
            start,
            Block {
                start,
                end,
                allocated,
                freed,
            },
        );
    }

    /// Gives the block's bytes, if there is one.
    pub fn free(&mut self, start: u64, step: Step) -> Option<Range<u64>> {
        let block = self
            .0
            .get_mut(&start)
            .filter(|block| block.freed.is_none())?;
        block.freed = Some(step);
        Some(start..block.end)
    }

    /// The last that starts no later than `address`.
    fn before(&self, address: u64) -> Option<&Block> {
        self.0.range(..=address).next_back().map(|(_, block)| block)
    }

    /// The block that `bytes` belong to, if they are not all in it or it has been freed.
    pub fn trespass(&self, bytes: &Range<u64>) -> Option<&Block> {
        let before = self.before(bytes.start);
        if let Some(block) = before.filter(|block| bytes.start < block.end) {
            return (block.freed.is_some() || bytes.end > block.end).then_some(block);
        }
        let after = self.0.range(bytes.start..).next().map(|(_, block)| block);
        let distance = |block: &&Block| match block.start.checked_sub(bytes.start) {
            Some(ahead) => (block.freed.is_some(), ahead),
            None => (block.freed.is_some(), bytes.start - block.end),
        };
        before.into_iter().chain(after).min_by_key(distance)
    }
}

/// Each global variable's end and name, by start.
#[derive(Default)]
pub struct Variables(BTreeMap<u64, (u64, String)>);

impl Variables {
    pub fn define(&mut self, start: u64, len: u64, name: String) {
        let end = start.saturating_add(len);
        if self.before(start).is_none_or(|(other, _)| other.end < end) {
            self.0.insert(start, (end, name));
        }
    }

    fn before(&self, address: u64) -> Option<(Range<u64>, &str)> {
        let (&start, (end, name)) = self.0.range(..=address).next_back()?;
        Some((start..*end, name))
    }

    /// The variable that `bytes` run out of.
    pub fn trespass(&self, bytes: &Range<u64>) -> Option<Range<u64>> {
        let (variable, _) = self.before(bytes.start)?;
        let next = self.0.range(bytes.start..).next().map(|(&start, _)| start);
        let is_its = bytes.start < variable.end
            || next.is_some_and(|next| next - variable.end < WIDEST_PADDING);
        (is_its && bytes.end > variable.end).then_some(variable)
    }

    /// The object at `address` in words, and its start.
    pub fn name(&self, heap: &Heap, sites: &Sites, address: u64) -> (String, Option<u64>) {
        let named = match address {
            PRIVATE.. => return ("a private buffer".into(), None),
            GLOBALS.. => (self
                .before(address)
                .filter(|(bytes, _)| address < bytes.end))
            .map(|(bytes, name)| (format!("`{}`", as_written(name)), bytes.start)),
            _ => heap
                .before(address)
                .filter(|it| address < it.end)
                .map(|block| {
                    let origin = sites.describe(block.allocated.site);
                    (format!("the block from {origin}"), block.start)
                }),
        };
        match named {
            Some((name, start)) => (name, Some(start)),
            None if address >= GLOBALS => ("a global variable".into(), None),
            None => ("the symmetric heap".into(), None),
        }
    }
}

/// Undoes what C++ and gcc's numbering of a function's statics do to a name.
fn as_written(name: &str) -> String {
    let symbol = name
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(name).ok());
    let demangled = symbol
        .flatten()
        .and_then(|symbol| symbol.demangle(&Default::default()).ok());
    demangled.unwrap_or_else(|| match name.rsplit_once('.') {
        Some((stem, number)) if number.parse::<u32>().is_ok() => stem.into(),
        _ => name.into(),
    })
}
