//! Teams, and splitting them.

use crate::arena::Block;
use crate::collective::Span;
use crate::error::{Error, Result};
use crate::mailbox::{Call, Kind, Mailbox};
use crate::process::Process;
use crate::runtime::Runtime;
use bytemuck::{Pod, Zeroable};
use farside_proto::members::Members;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// An ordered set of PEs that includes this one, with its own resources for collectives.
pub struct Team {
    members: Members,
    rank: u32,
    /// Where the members on this node meet.
    pub(crate) mailbox: Mailbox,
    /// How the nodes meet, if the team has members on several.
    pub(crate) span: Option<Box<Span>>,
}

/// Those of `members` that are on this node.
pub(crate) fn neighbours(process: &Process, members: &Members) -> Members {
    match &process.cluster {
        Some(cluster) => members
            .iter()
            .filter(|&pe| cluster.node_of[pe as usize] == cluster.this_node)
            .collect(),
        None => members.clone(),
    }
}

impl Team {
    /// This PE must be a member. `block` is the mailbox of its node's members, and `channel` a
    /// number that all members agree on and that no other team of theirs has.
    pub(crate) fn new(process: &Process, members: Members, block: Block, channel: u64) -> Self {
        let rank_in = |members: &Members| {
            members
                .rank_of(process.pe)
                .expect("a PE builds only teams that it is in")
        };
        let neighbours = neighbours(process, &members);
        let cluster = process
            .cluster
            .as_ref()
            .filter(|_| neighbours.size() < members.size());
        Self {
            rank: rank_in(&members),
            span: cluster.map(|cluster| Box::new(Span::new(cluster, &members, channel))),
            mailbox: Mailbox::new(block, rank_in(&neighbours), neighbours),
            members,
        }
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.members.size()
    }

    /// This PE's number in the team.
    #[inline]
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The world's number for a member.
    #[inline]
    pub(crate) fn pe(&self, rank: u32) -> u32 {
        self.members.pe(rank)
    }

    /// The world's number for a rank that the program gave as `argument`.
    #[inline]
    pub fn check_rank(&self, argument: &'static str, rank: i32) -> Result<u32> {
        let size = self.size();
        self.pe_at(rank).ok_or_else(|| {
            Error::NoSuchPe {
                argument,
                pe: rank,
                scope: "team",
                size,
            }
            .into()
        })
    }

    /// The world's number for `rank`, if the team has that rank.
    #[inline]
    pub fn pe_at(&self, rank: i32) -> Option<u32> {
        ((rank as u32) < self.size()).then(|| self.pe(rank as u32))
    }

    pub fn rank_of(&self, pe: u32) -> Option<u32> {
        self.members.rank_of(pe)
    }
}

/// A start, a stride and a size, in the parent's ranks.
type Triplet = [i64; 3];

/// A new team as one PE sees it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Proposal {
    /// Its first PE, its last and its size.
    outline: [u64; 3],
    /// Counts if this PE is the team's first on its node.
    mailbox: u64,
    /// Counts if this PE is the team's first.
    channel: u64,
}

/// A channel that no other team has. Those of active sets lack the top bit.
fn fresh_channel(pe: u32) -> u64 {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    1 << 63 | u64::from(pe) << 40 | SERIAL.fetch_add(1, Relaxed)
}

impl Runtime {
    /// Collective over `parent`. Gives `None` if the triplet does not fit the parent, and otherwise
    /// the team if this PE is in it.
    pub fn split_strided(
        &self,
        parent: &Team,
        start: i32,
        stride: i32,
        size: i32,
    ) -> Result<Option<Option<Team>>> {
        let [team] = self.split(parent, [[start, stride, size].map(i64::from)])?;
        Ok(parent
            .members
            .select(start.into(), stride.into(), size.into())
            .map(|_| team))
    }

    /// Collective over `parent`. Gives this PE's row and column in a grid `width` wide, or `None`
    /// if the width is not positive.
    pub fn split_2d(&self, parent: &Team, width: i32) -> Result<Option<[Team; 2]>> {
        let (size, rank) = (i64::from(parent.size()), i64::from(parent.rank));
        let width = i64::from(width).min(size);
        let axes = if width > 0 {
            let (x, row_start) = (rank % width, rank - rank % width);
            [
                [row_start, 1, width.min(size - row_start)],
                [x, width, (size - x + width - 1) / width],
            ]
        } else {
            [[0; 3]; 2]
        };
        let [row, column] = self.split(parent, axes)?;
        Ok(row.zip(column).map(Into::into))
    }

    /// Builds those of the `wanted` teams that this PE is in, in one round of the parent.
    fn split<const N: usize>(
        &self,
        parent: &Team,
        wanted: [Triplet; N],
    ) -> Result<[Option<Team>; N]> {
        let me = self.my_pe();
        let select = |[start, stride, size]: Triplet| parent.members.select(start, stride, size);
        let wanted =
            wanted.map(|triplet| select(triplet).filter(|members| members.rank_of(me).is_some()));
        let mut proposals = [Proposal::zeroed(); N];
        for (proposal, members) in proposals.iter_mut().zip(&wanted) {
            let Some(members) = members else { continue };
            proposal.outline = [
                members.pe(0),
                members.pe(members.size() - 1),
                members.size(),
            ]
            .map(u64::from);
            proposal.channel = fresh_channel(me);
            let neighbours = neighbours(self.process, members);
            if neighbours.pe(0) == me {
                proposal.mailbox = self
                    .arena
                    .allocate(Mailbox::bytes_for(neighbours.size()))?
                    .offset;
            }
        }
        let all = self.gather_values(parent, Call::new(Kind::Split, N as u32, 0), proposals)?;

        let mut teams = [const { None }; N];
        for (axis, members) in wanted.into_iter().enumerate() {
            let Some(members) = members else { continue };
            let proposal_of = |pe| {
                all[parent
                    .rank_of(pe)
                    .expect("a new team lies within its parent") as usize][axis]
            };
            if let Some(pe) = members
                .iter()
                .find(|&pe| proposal_of(pe).outline != proposals[axis].outline)
            {
                return Error::argument(format!(
                    "PEs pass different arguments: PE {pe} describes another team"
                ));
            }
            let block = self
                .arena
                .block(proposal_of(neighbours(self.process, &members).pe(0)).mailbox)?;
            let channel = proposal_of(members.pe(0)).channel;
            teams[axis] = Some(Team::new(self.process, members, block, channel));
        }
        Ok(teams)
    }

    /// Gives up a team that a split made. Every member must, but none waits for the others.
    pub fn destroy_team(&self, team: &Team) {
        team.mailbox.leave(&self.arena);
    }
}
