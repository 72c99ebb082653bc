//! Making teams out of a team.

use crate::error::{Error, Result};
use crate::handles::Handle;
use crate::mailbox::{Call, Kind, Mailbox};
use crate::objects::INVALID;
use crate::observe::observed;
use crate::runtime::Runtime;
use crate::team::{self, Plan, Team};
use bytemuck::{Pod, Zeroable};
use farside_proto::members::Members;

/// A new team as one PE sees it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Proposal {
    /// Its first PE, its last and its size.
    outline: [u32; 3],
    /// In units of a mailbox's alignment. Counts if this PE is the team's first on its node.
    mailbox: u32,
    /// Counts if this PE is the team's first.
    channel: u64,
}

const MAILBOX_UNIT: u64 = 128;

impl Runtime {
    /// Collective over `parent`. Gives `None` if the triplet does not fit the parent, and otherwise
    /// the team, which is [`INVALID`] unless this PE is in it.
    pub fn split_strided(
        &self,
        parent: &Team,
        [start, stride, size]: [i32; 3],
        label: u32,
    ) -> Result<Option<Handle>> {
        let roll = parent
            .roll()
            .select(start.into(), stride.into(), size.into());
        let fits = roll.is_some();
        let [team] = self.split(parent, [(roll, label)])?;
        Ok(fits.then_some(team))
    }

    /// Collective over `parent`. Gives this PE's row and column in a grid `width` wide, or `None`
    /// if the width is not positive.
    pub fn split_2d(
        &self,
        parent: &Team,
        width: i32,
        labels: [u32; 2],
    ) -> Result<Option<[Handle; 2]>> {
        let (size, rank) = (i64::from(parent.n_pes()), i64::from(parent.my_pe()));
        let width = i64::from(width).min(size);
        let (mut row, mut column) = (None, None);
        if width > 0 {
            let (x, row_start) = (rank % width, rank - rank % width);
            row = parent
                .roll()
                .select(row_start, 1, width.min(size - row_start));
            column = parent
                .roll()
                .select(x, width, (size - x + width - 1) / width);
        }
        let teams = self.split(parent, [(row, labels[0]), (column, labels[1])])?;
        Ok((width > 0).then_some(teams))
    }

    /// Builds those of up to four teams that this PE is in, in one round of the parent. Each is a
    /// part of the parent's [roll](Team::roll), with a [label](Team::label).
    pub(crate) fn split<const N: usize>(
        &self,
        parent: &Team,
        wanted: [(Option<Members>, u32); N],
    ) -> Result<[Handle; N]> {
        observed!(Collective::Sync.on(parent), self.split(parent, wanted));
        let me = self.process.pe;
        let wanted = wanted.map(|(roll, label)| {
            let roll = roll.filter(|roll| roll.rank_of(me).is_some())?;
            Some((self.living(&roll), roll, label))
        });
        let mut teams = [INVALID; N];
        if self.is_catching_up() {
            for (team, wanted) in teams.iter_mut().zip(wanted) {
                *team = wanted.map_or(Ok(INVALID), |(_, roll, label)| {
                    self.recreate_team(roll, label)
                })?;
            }
            return Ok(teams);
        }
        let mut proposals = [Proposal::zeroed(); N];
        for (proposal, wanted) in proposals.iter_mut().zip(&wanted) {
            let Some((members, ..)) = wanted else {
                continue;
            };
            proposal.outline = [
                members.pe(0),
                members.pe(members.size() - 1),
                members.size(),
            ];
            proposal.channel = self.fresh_channel();
            let neighbours = team::neighbours(self.process, members);
            if neighbours.pe(0) == me && !crate::tags::is_logging() {
                let block = self.arena.allocate(Mailbox::bytes_for(neighbours.size()))?;
                proposal.mailbox = (block.offset / MAILBOX_UNIT) as u32;
            }
        }
        let all = self.gather_values(parent, Call::new(Kind::Split, N as u32, 0), proposals)?;

        for (axis, wanted) in wanted.into_iter().enumerate() {
            let Some((members, roll, label)) = wanted else {
                continue;
            };
            let proposal_of = |pe| {
                let rank = parent
                    .rank_of(pe)
                    .expect("a new team lies within its parent");
                all[rank as usize][axis]
            };
            let differs = |&pe: &u32| proposal_of(pe).outline != proposals[axis].outline;
            if let Some(pe) = members.iter().find(differs) {
                return Error::argument(format!(
                    "PEs pass different arguments: PE {pe} describes another team"
                ));
            }
            let neighbours = team::neighbours(self.process, &members);
            let offset = u64::from(proposal_of(neighbours.pe(0)).mailbox) * MAILBOX_UNIT;
            let block = match crate::tags::is_logging() {
                true => self.idle_mailbox(neighbours.size())?,
                false => self.arena.block(offset)?,
            };
            let channel = proposal_of(members.pe(0)).channel;
            let plan = Plan {
                roll,
                channel,
                label,
            };
            teams[axis] = self.register_team(Team::new(self.process, plan, members, block))?;
        }
        Ok(teams)
    }
}
