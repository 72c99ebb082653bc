//! The tree that an agreement runs over, and how it closes up around the dead.
//!
//! Ranks are in preorder, so a subtree is a range of ranks with its head first. Most edges then
//! stay within a node, and a lost node leaves few orphans however many PEs it had.

use std::ops::Range;
use std::sync::Arc;

/// A PE's sends cost about as much as a hop, and four children balance the two.
const FAN_OUT: u32 = 4;

/// The PEs that agree, in ascending order. Clones share one list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tree {
    pes: Arc<[u32]>,
    fan_out: u32,
}

impl FromIterator<u32> for Tree {
    fn from_iter<I: IntoIterator<Item = u32>>(pes: I) -> Self {
        let mut pes: Vec<u32> = pes.into_iter().collect();
        pes.sort_unstable();
        pes.dedup();
        Self {
            pes: pes.into(),
            fan_out: FAN_OUT,
        }
    }
}

impl Tree {
    /// Gives each PE at most this many children while nobody is dead.
    pub fn with_fan_out(self, fan_out: u32) -> Self {
        assert!(fan_out > 0, "a tree needs a fan-out of 1 or more");
        Self { fan_out, ..self }
    }

    pub(super) fn pe(&self, rank: u32) -> u32 {
        self.pes[rank as usize]
    }

    pub(super) fn rank_of(&self, pe: u32) -> Option<u32> {
        self.pes.binary_search(&pe).ok().map(|rank| rank as u32)
    }

    /// Where `rank` stands among the living. `dead` holds PEs, in ascending order.
    pub(super) fn place(&self, rank: u32, dead: &[u32]) -> Place {
        let lives = |rank| dead.binary_search(&self.pe(rank)).is_err();
        let all = 0..self.pes.len() as u32;
        let (mut subtree, mut ancestor) = (all.clone(), None);
        while subtree.start != rank {
            ancestor = Some(subtree.start).filter(|&head| lives(head)).or(ancestor);
            subtree = (self.branches(subtree).find(|branch| branch.contains(&rank)))
                .expect("the branches hold every rank but the head");
        }
        let parent = ancestor.or_else(|| (0..rank).find(|&lower| lives(lower)));

        let mut children = Vec::new();
        for branch in self.branches(subtree.clone()) {
            self.living_heads(branch, &lives, &mut children);
        }
        if parent.is_none() {
            self.living_heads(all, &lives, &mut children);
            children.retain(|&child| child != rank);
        }
        Place {
            parent,
            children,
            subtree_end: subtree.end,
        }
    }

    fn branches(&self, subtree: Range<u32>) -> impl Iterator<Item = Range<u32>> + use<> {
        let Range { start, end } = subtree;
        let width = (end - start - 1).div_ceil(self.fan_out).max(1);
        (start + 1..end)
            .step_by(width as usize)
            .map(move |head| head..end.min(head + width))
    }

    /// Adds the living ranks of `subtree` that have no living ancestor in it.
    fn living_heads(&self, subtree: Range<u32>, lives: &dyn Fn(u32) -> bool, heads: &mut Vec<u32>) {
        if lives(subtree.start) {
            return heads.push(subtree.start);
        }
        for branch in self.branches(subtree) {
            self.living_heads(branch, lives, heads);
        }
    }
}

/// A rank's neighbours. The root is the lowest living rank, and adopts those with no living
/// ancestor.
pub(super) struct Place {
    pub parent: Option<u32>,
    /// Ascending.
    pub children: Vec<u32>,
    /// Children from this rank on are adopted.
    pub subtree_end: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_living_form_one_tree_after_any_deaths() {
        for (size, fan_out) in [(1, 4), (6, 1), (9, 2), (9, 4)] {
            let tree = Tree::from_iter((0..size).map(|rank| 3 * rank)).with_fan_out(fan_out);
            for mask in 0..1u32 << size {
                let (dead, living): (Vec<u32>, Vec<u32>) =
                    (0..size).partition(|rank| mask >> rank & 1 == 1);
                let dead: Vec<u32> = dead.iter().map(|&rank| tree.pe(rank)).collect();
                for &rank in &living {
                    let place = tree.place(rank, &dead);
                    assert_eq!(place.parent.is_none(), rank == living[0]);
                    assert!(place.parent.is_none_or(|p| p < rank && living.contains(&p)));
                    let mut below = living.clone();
                    below.retain(|&other| tree.place(other, &dead).parent == Some(rank));
                    assert_eq!(place.children, below);
                }
            }
        }
    }
}
