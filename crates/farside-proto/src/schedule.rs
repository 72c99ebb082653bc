//! Who talks to whom in collectives. Every schedule between nodes has a logarithmic number of steps
//! for any number of nodes, and a node's step is a send and a receive at most.

mod members;

pub use members::{Tree, dissemination, staggered};

use std::ops::Range;

/// A step after which every node has merged every node's value, in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    /// Send to this node, and merge what it sends. The lower node's value comes first.
    Exchange(u32),
    /// Send to this node, which stands in for both, and take the result from it.
    Delegate(u32),
    /// Merge the value of a node that delegates.
    Absorb(u32),
    /// Send it the result.
    Return(u32),
}

impl Merge {
    pub fn node(self) -> u32 {
        let (Self::Exchange(node) | Self::Delegate(node) | Self::Absorb(node) | Self::Return(node)) =
            self;
        node
    }

    pub fn sends(self) -> bool {
        !matches!(self, Self::Absorb(_))
    }

    pub fn receives(self) -> bool {
        !matches!(self, Self::Return(_))
    }
}

/// Recursive doubling. Past a power of two, the first nodes pair up beforehand.
pub fn merge(nodes: u32, me: u32) -> Vec<Merge> {
    let doublings = nodes.ilog2();
    let pairs = nodes - (1 << doublings);
    let is_paired = me < 2 * pairs;
    if is_paired && me % 2 == 1 {
        return vec![Merge::Delegate(me - 1)];
    }
    let position = if is_paired { me / 2 } else { me - pairs };
    let node_at = |position: u32| position + position.min(pairs);
    let exchanges = (0..doublings).map(|bit| Merge::Exchange(node_at(position ^ 1 << bit)));
    let (absorb, answer) = is_paired
        .then_some((Merge::Absorb(me + 1), Merge::Return(me + 1)))
        .unzip();
    absorb.into_iter().chain(exchanges).chain(answer).collect()
}

/// Blocks of an array that is cut into one for each node, on their way to or from `node`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub node: u32,
    /// Two runs, since the blocks may wrap around the array's end. Either may be empty.
    pub blocks: [Range<u32>; 2],
}

impl Transfer {
    fn new(nodes: u32, node: u32, first: u32, count: u32) -> Self {
        let (first, end) = (first % nodes, first % nodes + count);
        Self {
            node: node % nodes,
            blocks: [first..end.min(nodes), 0..end.saturating_sub(nodes)],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shift {
    pub send: Option<Transfer>,
    pub receive: Option<Transfer>,
}

/// Each node starts with its own block and ends with all, receiving every other block once.
pub fn gather(nodes: u32, me: u32) -> Vec<Shift> {
    let shift = |distance: u32| {
        let count = distance.min(nodes - distance);
        Shift {
            send: Some(Transfer::new(nodes, me + nodes - distance, me, count)),
            receive: Some(Transfer::new(nodes, me + distance, me + distance, count)),
        }
    };
    distances(nodes).map(shift).collect()
}

/// A [`gather`] backwards. If each node combines what it receives with what it has, it ends with
/// the combination of all nodes' copies of its own block.
pub fn reduce_scatter(nodes: u32, me: u32) -> Vec<Shift> {
    gather(nodes, me)
        .into_iter()
        .rev()
        .map(|shift| Shift {
            send: shift.receive,
            receive: shift.send,
        })
        .collect()
}

/// A binomial scatter from `root` and then a [`gather`], in which the root receives nothing.
pub fn broadcast(nodes: u32, me: u32, root: u32) -> Vec<Shift> {
    let position = (me + nodes - root) % nodes;
    let subtree = |node, at: u32, distance: u32| {
        Transfer::new(nodes, node, root + at, distance.min(nodes - at))
    };
    let scatter = distances(nodes).rev().map(|distance| Shift {
        send: (position.is_multiple_of(2 * distance) && position + distance < nodes)
            .then(|| subtree(me + distance, position + distance, distance)),
        receive: (position % (2 * distance) == distance)
            .then(|| subtree(me + nodes - distance, position, distance)),
    });
    let gather = gather(nodes, me).into_iter().map(|shift| Shift {
        send: shift.send.filter(|transfer| transfer.node != root),
        receive: shift.receive.filter(|_| me != root),
    });
    scatter.chain(gather).collect()
}

fn distances(nodes: u32) -> impl DoubleEndedIterator<Item = u32> {
    (0..nodes.next_power_of_two().ilog2()).map(|bit| 1 << bit)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    /// Runs the nodes' steps together. A block is the list of nodes that have contributed to it.
    fn run(
        mut state: Vec<Vec<Vec<u32>>>,
        combine: bool,
        steps: impl Fn(u32) -> Vec<Shift>,
    ) -> Vec<Vec<Vec<u32>>> {
        let steps: Vec<_> = (0..state.len() as u32).map(steps).collect();
        for step in 0..steps[0].len() {
            let before = state.clone();
            let sends = steps
                .iter()
                .filter(|shifts| shifts[step].send.is_some())
                .count();
            let receives = steps
                .iter()
                .enumerate()
                .filter_map(|(me, shifts)| Some((me, shifts[step].receive.clone()?)));
            assert_eq!(receives.clone().count(), sends);
            for (me, Transfer { node, blocks }) in receives {
                assert_eq!(
                    steps[node as usize][step].send,
                    Some(Transfer {
                        node: me as u32,
                        blocks: blocks.clone()
                    })
                );
                for block in blocks.into_iter().flatten().map(|block| block as usize) {
                    let kept = if combine { &before[me][block][..] } else { &[] };
                    state[me][block] = [kept, &before[node as usize][block]].concat();
                }
            }
        }
        state
    }

    #[test]
    fn reduce_scatter_and_gather_count_each_node_once() {
        for nodes in 1..20 {
            let start = (0..nodes)
                .map(|me| vec![vec![me]; nodes as usize])
                .collect();
            let scattered = run(start, true, |me| reduce_scatter(nodes, me));
            let gathered = run(scattered, false, |me| gather(nodes, me));
            assert!(gathered.iter().all(|blocks| *blocks == gathered[0]));
            for mut block in gathered[0].clone() {
                block.sort();
                assert!(block.into_iter().eq(0..nodes));
            }
        }
    }

    #[test]
    fn a_broadcast_reaches_every_node_from_any_root() {
        for (nodes, root) in (1..20).flat_map(|nodes| (0..nodes).map(move |root| (nodes, root))) {
            let start = (0..nodes)
                .map(|me| vec![vec![me]; nodes as usize])
                .collect();
            let end = run(start, false, |me| broadcast(nodes, me, root));
            assert!(end.iter().flatten().all(|block| *block == [root]));
        }
    }

    #[test]
    fn a_merge_gives_every_node_all_values_in_order() {
        for nodes in 1..40 {
            let mut values: Vec<Vec<u32>> = (0..nodes).map(|me| vec![me]).collect();
            // Each node's remaining actions, last first: whom it sends to or receives from.
            let actions = |me| {
                let expand = |step| match step {
                    Merge::Exchange(node) | Merge::Delegate(node) => {
                        vec![(true, node, step), (false, node, step)]
                    }
                    Merge::Absorb(node) => vec![(false, node, step)],
                    Merge::Return(node) => vec![(true, node, step)],
                };
                merge(nodes, me)
                    .into_iter()
                    .flat_map(expand)
                    .rev()
                    .collect::<Vec<_>>()
            };
            let (mut actions, mut mail): (Vec<_>, _) =
                ((0..nodes).map(actions).collect(), BTreeMap::new());
            for me in (0..nodes).cycle().take(nodes as usize * 30) {
                let (mine, Some(&(sends, node, step))) =
                    (&mut values[me as usize], actions[me as usize].last())
                else {
                    continue;
                };
                if sends {
                    mail.insert((me, node), mine.clone());
                } else {
                    let Some(theirs) = mail.remove(&(node, me)) else {
                        continue;
                    };
                    *mine = match step {
                        Merge::Delegate(_) => theirs,
                        _ if node < me => [theirs, mine.clone()].concat(),
                        _ => [mine.clone(), theirs].concat(),
                    };
                }
                actions[me as usize].pop();
            }
            assert!(mail.is_empty() && values.into_iter().all(|all| all.into_iter().eq(0..nodes)));
        }
    }

    #[test]
    fn steps_grow_logarithmically() {
        assert_eq!(merge(100_000, 0).len(), 16 + 2);
        assert_eq!(broadcast(100_000, 5, 0).len(), 2 * 17);
    }
}
