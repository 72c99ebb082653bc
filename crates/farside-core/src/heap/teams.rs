//! Allocation on a team.
//!
//! These blocks lie above all that the world's allocator may use, so it stays the same on every PE.
//! Members of a team have different blocks, from their other teams, so they bid: each reserves its
//! first free range from the highest bid so far, until all bids are equal.

use super::{Budget, GRAIN, WORTH_RETURNING};
use crate::ending;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::link::{self, Link};
use crate::mailbox::{Call, Kind};
use crate::observe::observed;
use crate::runtime::Runtime;
use crate::team::Team;
use bytemuck::{Pod, Zeroable};
use farside_proto::allocator::Block;
use farside_proto::size::Bytes;
use farside_sys::mapping::page_size;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

/// The bid of a member that has no room.
const NO_ROOM: usize = usize::MAX;

/// How much of a heap there is, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Usage {
    pub size: usize,
    pub used: usize,
}

#[derive(Default)]
pub(crate) struct TeamHeap {
    blocks: Mutex<TeamBlocks>,
    /// A copy, since another thread may hold the world's heap while it waits for other PEs.
    budget: OnceLock<Budget>,
}

/// This PE's blocks: the end by the start, as offsets in the heap.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct TeamBlocks(BTreeMap<usize, usize>);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bid {
    start: usize,
    len: usize,
    alignment: usize,
}

impl TeamBlocks {
    fn in_use(&self) -> usize {
        self.0.iter().map(|(start, end)| end - start).sum()
    }

    /// The lowest free range like `bid`'s from its start, which ends by `limit`.
    fn first_fit(&self, bid: Bid, limit: usize) -> Option<Range<usize>> {
        let mut start = bid.start.checked_next_multiple_of(bid.alignment)?;
        for (&other, &end) in &self.0 {
            if start.checked_add(bid.len)? <= other {
                break;
            }
            start = start.max(end.checked_next_multiple_of(bid.alignment)?);
        }
        Some(start..start.checked_add(bid.len)?).filter(|block| block.end <= limit)
    }
}

impl Runtime {
    fn job_budget(&self) -> &Budget {
        self.space
            .teams
            .budget
            .get_or_init(|| locked(&self.heap).budget)
    }

    /// The heap from which all PEs allocate together.
    pub fn heap_usage(&self) -> Usage {
        let heap = locked(&self.heap);
        Usage {
            size: heap.budget.tightest().0 as usize / GRAIN * GRAIN,
            used: heap.allocator.in_use(),
        }
    }

    /// The one from which this PE's teams allocate.
    pub fn team_heap_usage(&self) -> Usage {
        Usage {
            size: self.job_budget().team_zone().len(),
            used: locked(&self.space.teams.blocks).in_use(),
        }
    }

    /// Collective over `team`, and a barrier. Like [`allocate`](Self::allocate), for a block that
    /// only the team's PEs have.
    pub fn allocate_on(
        &self,
        team: &Team,
        count: usize,
        size: usize,
        alignment: usize,
        zeroed: bool,
    ) -> Result<usize> {
        observed!(
            Collective::Allocate {
                bytes: count.saturating_mul(size)
            }
            .on(team),
            self.allocate_on(team, count, size, alignment, zeroed)
        );
        if count == 0 || size == 0 {
            return Ok(0);
        }
        let len = count.saturating_mul(size).checked_next_multiple_of(GRAIN);
        let mut bid = Bid {
            start: self.job_budget().team_zone().start,
            len: len.unwrap_or(usize::MAX),
            alignment: alignment.max(GRAIN),
        };
        self.quiet_network()?;
        while !self.bid(team, &mut bid)? {}
        if bid.start == NO_ROOM {
            self.explain_refusal(team, count as u128 * size as u128);
            return Ok(0);
        }
        let address = self.space.heap().start + bid.start;
        if zeroed {
            let block = bid.start..bid.start + bid.len;
            let pages = self.return_pages(&block)?;
            for edge in [block.start..pages.start, pages.end..block.end] {
                let first = (self.space.heap().start + edge.start) as *mut u8;
                // SAFETY: the block is new, and no member returns with it before the barrier.
                unsafe { first.write_bytes(0, edge.len()) };
            }
            self.barrier(team)?;
        }
        Ok(address)
    }

    /// One round. Raises `bid` to the highest, and says whether that is final.
    fn bid(&self, team: &Team, bid: &mut Bid) -> Result<bool> {
        // A replacement is told what its predecessor got.
        let reserved = match self.is_catching_up() {
            true => None,
            false => self.reserve(*bid)?,
        };
        let mine = Bid {
            start: reserved.unwrap_or(NO_ROOM),
            ..*bid
        };
        let outcome = self.exchange_values(team, mine).and_then(|all| {
            let differs = |other: &Bid| (other.len, other.alignment) != (bid.len, bid.alignment);
            if let Some(rank) = all.iter().position(differs) {
                let (theirs, pe) = (all[rank], team.pe(rank as u32));
                return Error::argument(format!(
                    "PEs pass different sizes or alignments: {} bytes at a multiple of {} here, and {} of {} on PE {pe}",
                    bid.len, bid.alignment, theirs.len, theirs.alignment
                ));
            }
            bid.start = all.iter().map(|other| other.start).fold(0, usize::max);
            Ok(bid.start == NO_ROOM || all.iter().all(|other| other.start == bid.start))
        });
        let is_won = matches!(outcome, Ok(true)) && bid.start != NO_ROOM;
        self.change_team_blocks(|blocks| {
            reserved.inspect(|start| _ = blocks.0.remove(start));
            if is_won {
                blocks.0.insert(bid.start, bid.start + bid.len);
            }
        })?;
        outcome
    }

    fn reserve(&self, bid: Bid) -> Result<Option<usize>> {
        let budget = self.job_budget();
        let world = self.space.allocated_pages().len();
        self.change_team_blocks(|blocks| {
            let block = blocks.first_fit(bid, budget.team_zone().end)?;
            let is_possible = bid.alignment <= budget.alignment()
                && budget.affords(world + blocks.in_use() + bid.len);
            is_possible.then(|| {
                blocks.0.insert(block.start, block.end);
                block.start
            })
        })
    }

    fn explain_refusal(&self, team: &Team, wanted: u128) {
        let reported = &self.process.header().allocation_reported;
        if team.rank() == 0 && !reported.swap(true, Relaxed) {
            let Usage { size, used } = self.team_heap_usage();
            let (_, limit) = self.job_budget().tightest();
            let text = format!(
                "an allocation of {} on a team returns null: a member has no room; {limit} limits \
                 the blocks of each PE's teams to {}, of which {} are in use here",
                Bytes(wanted),
                Bytes(size as u128),
                Bytes(used as u128)
            );
            ending::warn(self.process.pe, &text);
        }
    }

    /// Collective over the team that allocated the block, and a barrier, unless `address` is null.
    pub fn free_on(&self, team: &Team, address: usize) -> Result<()> {
        observed!(
            Collective::Free { block: address }.on(team),
            self.free_on(team, address)
        );
        if address == 0 {
            return Ok(());
        }
        let start = address.wrapping_sub(self.space.heap().start);
        let Some(&end) = locked(&self.space.teams.blocks).0.get(&start) else {
            return Error::argument(format!(
                "ptr ({address:#x}) is not a block of a team: it was freed, or did not come from shmemx_team_malloc"
            ));
        };
        if !self.is_catching_up() {
            self.complete_and_meet(team, Call::new(Kind::Free, 0, start as u64))?;
            self.return_pages(&(start..end))?;
        }
        self.change_team_blocks(|blocks| _ = blocks.0.remove(&start))
    }

    /// Gives a large block's whole pages back to the system, and says which those were.
    fn return_pages(&self, block: &Range<usize>) -> Result<Range<usize>> {
        let may_be_pinned = link::current().is_some_and(|link| link.network.pins_memory());
        if block.len() < WORTH_RETURNING || may_be_pinned {
            return Ok(block.start..block.start);
        }
        let pages =
            block.start.next_multiple_of(page_size())..block.end / page_size() * page_size();
        self.space.discard(pages.clone()).map(|()| pages)
    }

    pub(super) fn clear_team_heap(&self) -> Result<()> {
        let mut blocks = locked(&self.space.teams.blocks);
        let (pages, start) = (self.space.team_pages(), self.space.heap().start);
        blocks.0.clear();
        self.space.set_team_pages(0..0);
        self.space.discard(pages.start - start..pages.end - start)
    }

    /// Teams' blocks are not counted, so all have serial number 0.
    pub(super) fn team_block_around(&self, offset: usize) -> Option<Block> {
        let blocks = locked(&self.space.teams.blocks);
        let (&start, &end) = blocks.0.range(..=offset).next_back()?;
        (offset < end).then_some(Block {
            start,
            len: end - start,
            serial: 0,
        })
    }

    pub(crate) fn team_blocks(&self) -> TeamBlocks {
        locked(&self.space.teams.blocks).clone()
    }

    /// For a rollback.
    pub(crate) fn set_team_blocks(&self, saved: TeamBlocks) -> Result<()> {
        self.change_team_blocks(|blocks| *blocks = saved)
    }

    /// Also lets the range checks, here and in the network, see the highest block there has been.
    fn change_team_blocks<T>(&self, change: impl FnOnce(&mut TeamBlocks) -> T) -> Result<T> {
        let zone = self.job_budget().team_zone();
        let mut blocks = locked(&self.space.teams.blocks);
        let outcome = change(&mut blocks);
        let top = blocks
            .0
            .last_key_value()
            .map_or(0, |(_, end)| end.next_multiple_of(page_size()));
        if top > self.space.team_top() {
            self.space.set_team_pages(zone.start..top);
        }
        drop(blocks);
        link::current()
            .map(|link| self.show_heap_to(link))
            .transpose()?;
        Ok(outcome)
    }

    /// Tells the network how far the heap reaches. Gives the offset from which no page is pinned.
    pub(super) fn show_heap_to(&self, link: &Link) -> Result<usize> {
        // Holding this keeps a length from replacing a newer one.
        let _blocks = locked(&self.space.teams.blocks);
        let len = self
            .space
            .team_top()
            .max(self.space.allocated_pages().len());
        link.network
            .set_heap_len(len)
            .map_err(|error| link.explain(error))
    }
}
