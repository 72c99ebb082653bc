//! Which PE of another node takes in the copy of each PE's part.

use std::collections::BTreeMap;

/// Each member's keeper, by rank, from each member's node and each node's host. A copy goes to
/// another host if there is one. On a single node there are no copies, and the list is empty.
pub fn keepers(node_of_rank: &[u32], hosts: &[String]) -> Vec<u32> {
    let mut ranks_on = BTreeMap::<u32, Vec<u32>>::new();
    for (rank, &node) in (0..).zip(node_of_rank) {
        ranks_on.entry(node).or_default().push(rank);
    }
    if ranks_on.len() < 2 {
        return Vec::new();
    }
    let mut nodes_on = BTreeMap::<_, Vec<u32>>::new();
    for &node in ranks_on.keys() {
        let host = hosts.get(node as usize);
        nodes_on.entry(host).or_default().push(node);
    }
    // With the fullest host first, a step of its size leaves any host.
    let mut groups: Vec<_> = nodes_on.into_values().collect();
    groups.sort_by_key(|nodes| (std::cmp::Reverse(nodes.len()), nodes[0]));
    let (fullest, ring) = (groups[0].len(), groups.concat());
    let elsewhere = ring.len() - fullest;

    let mut keepers = vec![0; node_of_rank.len()];
    for (place, node) in ring.iter().enumerate() {
        let target = match elsewhere {
            0 => (place + 1) % ring.len(),
            _ if place < fullest => fullest + place % elsewhere,
            _ => (place + fullest) % ring.len(),
        };
        let targets = ranks_on[&ring[target]].iter().cycle();
        for (&rank, &keeper) in ranks_on[node].iter().zip(targets) {
            keepers[rank as usize] = keeper;
        }
    }
    keepers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_node_keeps_the_copies_of_the_one_before() {
        let hosts = ["c", "b", "a"].map(String::from);
        assert_eq!(keepers(&[0, 0, 1, 1, 2], &hosts), [2, 3, 4, 4, 0]);
        assert_eq!(keepers(&[0, 2], &hosts), [1, 0]);
        assert_eq!(keepers(&[1, 1], &hosts), []);
    }

    #[test]
    fn a_copy_leaves_its_node_and_if_possible_its_host() {
        for nodes in 2..=6 {
            for code in 0..3u32.pow(nodes) {
                let host = |node| (code / 3u32.pow(node) % 3).to_string();
                let hosts: Vec<String> = (0..nodes).map(host).collect();
                let has_choice = hosts.iter().any(|host| *host != hosts[0]);
                let node_of: Vec<u32> = (0..nodes).collect();
                for (node, keeper) in keepers(&node_of, &hosts).into_iter().enumerate() {
                    assert_ne!(node, keeper as usize);
                    assert_eq!(
                        hosts[node] != hosts[keeper as usize],
                        has_choice,
                        "{hosts:?}"
                    );
                }
            }
        }
    }
}
