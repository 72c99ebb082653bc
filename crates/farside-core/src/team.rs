//! Teams, and splitting them.

use crate::arena::Block;
use crate::error::{Error, Result};
use crate::mailbox::{Call, Kind, Mailbox};
use crate::runtime::Runtime;
use farside_proto::members::Members;

/// An ordered set of PEs that includes this one, with its own resources for collectives.
pub struct Team {
    members: Members,
    rank: u32,
    pub(crate) mailbox: Mailbox,
}

impl Team {
    /// `pe`, which is this PE, must be a member.
    pub(crate) fn new(members: Members, pe: u32, block: Block) -> Self {
        let rank = members
            .rank_of(pe)
            .expect("a PE builds only teams that it is in");
        Self {
            members,
            rank,
            mailbox: Mailbox::new(block, members.size(), rank),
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

/// A new team as one PE sees it, with the mailbox if that PE is its first member.
#[derive(Clone, Copy)]
struct Proposal {
    members: Option<Members>,
    mailbox: u64,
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
        let members = parent
            .members
            .select(start.into(), stride.into(), size.into());
        let [team] = self.split(parent, [members])?;
        Ok(members.map(|_| team))
    }

    /// Collective over `parent`. Gives this PE's row and column in a grid `width` wide, or `None`
    /// if the width is not positive.
    pub fn split_2d(&self, parent: &Team, width: i32) -> Result<Option<[Team; 2]>> {
        let (size, rank) = (i64::from(parent.size()), i64::from(parent.rank));
        let width = i64::from(width).min(size);
        let axes = if width > 0 {
            let (x, row_start) = (rank % width, rank - rank % width);
            let row = parent
                .members
                .select(row_start, 1, width.min(size - row_start));
            [
                row,
                parent
                    .members
                    .select(x, width, (size - x + width - 1) / width),
            ]
        } else {
            [None; 2]
        };
        let [row, column] = self.split(parent, axes)?;
        Ok(row.zip(column).map(Into::into))
    }

    /// Builds those of the `wanted` teams that this PE is in, in one round of the parent.
    fn split<const N: usize>(
        &self,
        parent: &Team,
        wanted: [Option<Members>; N],
    ) -> Result<[Option<Team>; N]> {
        let me = self.my_pe();
        let mut proposals = wanted.map(|members| Proposal {
            members,
            mailbox: 0,
        });
        for proposal in &mut proposals {
            if let Some(members) = proposal.members.filter(|members| members.pe(0) == me) {
                proposal.mailbox = self
                    .arena
                    .allocate(Mailbox::bytes_for(members.size()))?
                    .offset;
            }
        }
        let meeting =
            self.waiter
                .exchange(parent, Call::new(Kind::Split, N as u32, 0), proposals)?;

        let mut teams = [const { None }; N];
        for (axis, team) in teams.iter_mut().enumerate() {
            let Some(members) = wanted[axis].filter(|members| members.rank_of(me).is_some()) else {
                continue;
            };
            let proposal_of = |pe| {
                let rank = parent
                    .rank_of(pe)
                    .expect("a new team lies within its parent");
                // SAFETY: the call's detail makes every member show `N` proposals.
                unsafe { meeting.value::<[Proposal; N]>(rank)[axis] }
            };
            if let Some(pe) = members
                .iter()
                .find(|&pe| proposal_of(pe).members != Some(members))
            {
                return Error::argument(format!(
                    "PEs pass different arguments: PE {pe} describes another team"
                ));
            }
            *team = Some(Team::new(
                members,
                me,
                self.arena.block(proposal_of(members.pe(0)).mailbox)?,
            ));
        }
        Ok(teams)
    }

    /// Gives up a team that a split made. Every member must, but none waits for the others.
    pub fn destroy_team(&self, team: &Team) {
        team.mailbox.leave(&self.arena);
    }
}
