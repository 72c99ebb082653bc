//! The schedules among a team's members, wherever they are.

use super::distances;

/// All ranks, starting at `first`, so that the members don't all turn to one PE at once.
#[inline]
pub fn staggered(first: u32, size: u32) -> impl Iterator<Item = u32> {
    (first..size).chain(0..first)
}

/// For each step of a barrier: whom `rank` tells, and whom it hears from.
pub fn dissemination(rank: u32, size: u32) -> impl Iterator<Item = [u32; 2]> {
    distances(size)
        .map(move |distance| [rank + distance, rank + size - distance].map(|it| it % size))
}

/// A tree under rank 0. Each child heads the ranks up to the next, so a gather keeps their order.
#[derive(Clone, Copy)]
pub struct Tree {
    /// A power of two.
    pub radix: u32,
}

impl Tree {
    pub const BINOMIAL: Self = Self { radix: 2 };

    /// In ascending order, and so from the shallowest subtree to the deepest.
    pub fn children(self, rank: u32, size: u32) -> impl DoubleEndedIterator<Item = u32> {
        let Self { radix } = self;
        let strides = (0..size.ilog(radix) + 1).map(move |level| radix.pow(level));
        (strides.filter(move |stride| rank.is_multiple_of(stride * radix)))
            .flat_map(move |stride| (1..radix).map(move |place| rank + place * stride))
            .filter(move |&child| child < size)
    }

    pub fn parent(self, rank: u32) -> Option<u32> {
        let level = rank.trailing_zeros() / self.radix.ilog2();
        (rank != 0).then(|| rank - rank % self.radix.pow(level + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    fn walk(tree: Tree, rank: u32, size: u32, depth: u32, order: &mut Vec<u32>) {
        assert!(depth <= size.ilog(tree.radix) + 1);
        order.push(rank);
        for child in tree.children(rank, size) {
            assert_eq!(tree.parent(child), Some(rank));
            walk(tree, child, size, depth + 1, order);
        }
    }

    #[test]
    fn a_tree_is_shallow_and_keeps_the_order_of_the_ranks() {
        for tree in [Tree::BINOMIAL, Tree { radix: 4 }] {
            assert_eq!(tree.parent(0), None);
            for size in (1..300).chain([32_768]) {
                let mut order = Vec::new();
                walk(tree, 0, size, 0, &mut order);
                assert!(order.into_iter().eq(0..size));
            }
        }
    }

    #[test]
    fn a_dissemination_tells_every_member_of_all() {
        for size in 1..40 {
            let steps = Vec::from_iter((0..size).map(|me| Vec::from_iter(dissemination(me, size))));
            let mut known = Vec::from_iter((0..size).map(|me| BTreeSet::from([me])));
            for (step, _) in dissemination(0, size).enumerate() {
                let before = known.clone();
                for (me, known) in known.iter_mut().enumerate() {
                    let from = steps[me][step][1] as usize;
                    assert_eq!(steps[from][step][0], me as u32);
                    known.extend(&before[from]);
                }
            }
            assert!(known.iter().all(|known| known.len() == size as usize));
        }
    }
}
