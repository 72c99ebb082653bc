//! The accesses to one PE's memory that a later one might still conflict with.

use crate::access::{Access, Role};
use rustc_hash::FxBuildHasher;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::Range;

/// By the logarithm of their span, so that a search knows how far back to start, and then by start.
#[derive(Default)]
struct Index(BTreeMap<u32, BTreeMap<(u64, u64), Access>>);

impl Index {
    fn around(&mut self, bytes: Range<u64>) -> impl Iterator<Item = &mut Access> {
        let classes = self.0.iter_mut().flat_map(move |(&class, accesses)| {
            let longest = u64::MAX >> (63 - class);
            accesses.range_mut((bytes.start.saturating_sub(longest - 1), 0)..(bytes.end, 0))
        });
        let accesses = classes.map(|(_, access)| access);
        accesses.filter(move |access| access.extent.span().end > bytes.start)
    }
}

/// Reads and writes are kept apart, and so are the PE's own loads and stores, since neither two
/// reads nor two of those are ever compared.
#[derive(Default)]
pub struct Shadow([Index; 4]);

const WRITES: usize = 1;
const PLAIN: usize = 2;

fn index_of(access: &Access) -> usize {
    usize::from(access.writes) * WRITES + usize::from(access.role == Role::Plain) * PLAIN
}

impl Shadow {
    /// Replaces the last of its kind, since whatever conflicts with that from now on conflicts with
    /// this too. Says whether there was none.
    pub fn insert(&mut self, access: Access) -> bool {
        let Access {
            step,
            extent,
            role,
            route,
            is_pending,
            ..
        } = access;
        let kind =
            FxBuildHasher.hash_one((step.thread, step.site, extent, role, route, is_pending));
        let span = extent.span();
        let class = self.0[index_of(&access)]
            .0
            .entry((span.end - span.start).ilog2());
        class
            .or_default()
            .insert((extent.start, kind), access)
            .is_none()
    }

    /// Those that might conflict with `access`.
    pub fn rivals(&mut self, access: &Access) -> impl Iterator<Item = &mut Access> + use<'_> {
        let (own, span) = (index_of(access), access.extent.span());
        let indices = self.0.iter_mut().enumerate();
        indices
            .filter(move |&(other, _)| (own | other) & WRITES != 0 && own & other & PLAIN == 0)
            .flat_map(move |(_, index)| index.around(span.clone()))
    }

    /// The library's reads or writes whose span reaches into `bytes`.
    pub fn around(&mut self, bytes: Range<u64>, writes: bool) -> impl Iterator<Item = &mut Access> {
        self.0[usize::from(writes) * WRITES].around(bytes)
    }

    /// Gives the number that remain.
    pub fn retain(&mut self, mut keep: impl FnMut(&Access) -> bool) -> usize {
        let mut remaining = 0;
        for index in &mut self.0 {
            index.0.retain(|_, accesses| {
                accesses.retain(|_, access| keep(access));
                remaining += accesses.len();
                !accesses.is_empty()
            });
        }
        remaining
    }
}
