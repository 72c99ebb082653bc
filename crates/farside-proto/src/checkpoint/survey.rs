//! What the members conclude, after a repair, from what each one's node remembers of it.

use super::Id;

/// All of it is blank on a node that was lost and started again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    /// The parts that are complete on the PE's own node.
    pub held: [Id; 3],
    /// The last attempt that the PE took part in.
    pub begun: Id,
    /// The last attempt whose final barrier it may have entered.
    pub ready: Id,
    /// The last checkpoint that it knew to be committed.
    pub committed: Id,
}

/// The checkpoints that may be whole, the newest first.
pub fn candidates(members: &[Memory]) -> Vec<Id> {
    let held = members.iter().flat_map(|member| member.held);
    let mut ids: Vec<Id> = held.filter(|&id| id != Id::NONE).collect();
    ids.sort_unstable_by(|a, b| b.cmp(a));
    ids.dedup();
    ids
}

/// Whether any PE may have gone on from a commit. That includes one that has since been lost with
/// its node, unless another member is known to have held the commit up.
pub fn may_have_committed(members: &[Memory]) -> bool {
    let witnesses = || members.iter().filter(|member| member.begun != Id::NONE);
    let last = witnesses().map(|member| member.begun).max();
    members.iter().any(|member| member.committed != Id::NONE)
        || last.is_some_and(|last| witnesses().all(|member| member.ready == last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_member_that_was_not_ready_rules_a_commit_out() {
        let member = |begun, ready, committed| Memory {
            held: [Id(ready), Id(committed), Id::NONE],
            begun: Id(begun),
            ready: Id(ready),
            committed: Id(committed),
        };
        let lost = Memory::default();
        assert!(!may_have_committed(&[lost, lost]));
        assert!(may_have_committed(&[member(1, 1, 0), lost]));
        assert!(!may_have_committed(&[member(1, 1, 0), member(1, 0, 0)]));
        assert!(!may_have_committed(&[member(1, 1, 0), member(9, 1, 0)]));
        assert!(may_have_committed(&[member(2, 1, 1), lost]));
        let members = [member(2, 1, 1), lost, member(2, 2, 1)];
        assert_eq!(candidates(&members), [Id(2), Id(1)]);
    }
}
