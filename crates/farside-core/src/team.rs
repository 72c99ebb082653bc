//! Teams.
//!
//! A `pe` in the core is a PE's number at launch, which never changes. The program's numbers are
//! positions in a team's roll, from which a shrink removes the dead. Collectives run among the
//! members, who are the roll without the blanks that a repair has left, and count them by rank.

use crate::arena::Block;
use crate::collective::Span;
use crate::error::{Error, Result};
use crate::mailbox::Mailbox;
use crate::process::Process;
use crate::recovery::{self, Fate};
use crate::runtime::Runtime;
use farside_proto::members::Members;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU64};

/// Counts the channels that this PE has proposed. A local checkpoint holds it.
pub(crate) static SERIAL: AtomicU64 = AtomicU64::new(0);

/// All that it takes to build a team again.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Plan {
    pub roll: Members,
    /// A number that all members agree on, and that no other team of theirs has.
    pub channel: u64,
    pub label: u32,
}

/// An ordered set of PEs that includes this one, with its own resources for collectives.
pub struct Team {
    pub(crate) plan: Plan,
    number: u32,
    members: Members,
    rank: u32,
    /// Where the members on this node meet.
    pub(crate) mailbox: Mailbox,
    /// How the nodes meet, if the team has members on several.
    pub(crate) span: Option<Box<Span>>,
    signature: AtomicU16,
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
    /// `members` are the [living](Runtime::living) on the roll, this PE among them. `block` is the
    /// mailbox of those on this node.
    pub(crate) fn new(process: &Process, plan: Plan, members: Members, block: Block) -> Self {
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
            number: rank_in(&plan.roll),
            rank: rank_in(&members),
            signature: AtomicU16::new(0),
            span: cluster.map(|cluster| Box::new(Span::new(cluster, &members, plan.channel))),
            mailbox: Mailbox::new(block, rank_in(&neighbours), neighbours),
            members,
            plan,
        }
    }

    /// The team's size as the program sees it.
    #[inline]
    pub fn n_pes(&self) -> u32 {
        self.plan.roll.size()
    }

    /// This PE's number in the team as the program sees it.
    #[inline]
    pub fn my_pe(&self) -> u32 {
        self.number
    }

    /// The PEs, in the order of the program's numbers.
    #[inline]
    pub fn roll(&self) -> &Members {
        &self.plan.roll
    }

    /// Sets a digest of whatever else the members must agree on in the collectives that follow,
    /// for a language that knows their arrays and types. It is 0 until then.
    #[inline(always)]
    pub fn sign(&self, signature: u16) {
        self.signature.store(signature, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn signature(&self) -> u16 {
        self.signature.load(Relaxed)
    }

    /// What the team's creator wanted to keep with it.
    pub fn label(&self) -> u32 {
        self.plan.label
    }

    /// The PE with the number that the program gave as `argument`.
    #[inline]
    pub fn check_number(&self, argument: &'static str, number: i32) -> Result<u32> {
        let size = self.n_pes();
        self.pe_at(number).ok_or_else(|| {
            Error::NoSuchPe {
                argument,
                pe: number,
                scope: "team",
                size,
            }
            .into()
        })
    }

    /// The PE with this number, if the team has it.
    #[inline]
    pub fn pe_at(&self, number: i32) -> Option<u32> {
        ((number as u32) < self.n_pes()).then(|| self.plan.roll.pe(number as u32))
    }

    pub fn number_of(&self, pe: u32) -> Option<u32> {
        self.plan.roll.rank_of(pe)
    }

    #[inline]
    pub(crate) fn has_blanks(&self) -> bool {
        self.size() != self.n_pes()
    }

    /// The number of members.
    #[inline]
    pub(crate) fn size(&self) -> u32 {
        self.members.size()
    }

    #[inline]
    pub(crate) fn rank(&self) -> u32 {
        self.rank
    }

    #[inline]
    pub(crate) fn pe(&self, rank: u32) -> u32 {
        self.members.pe(rank)
    }

    pub(crate) fn rank_of(&self, pe: u32) -> Option<u32> {
        self.members.rank_of(pe)
    }
}

impl Runtime {
    /// A channel that no other team has. Those of active sets lack the top bit.
    pub(crate) fn fresh_channel(&self) -> u64 {
        // A replacement must not repeat its predecessors' channels.
        SERIAL.fetch_max(u64::from(self.era()) << 28, Relaxed);
        1 << 63 | u64::from(self.process.pe) << 42 | SERIAL.fetch_add(1, Relaxed) & ((1 << 42) - 1)
    }

    /// Those on `roll` that are not blanks.
    pub(crate) fn living(&self, roll: &Members) -> Members {
        match self.world().has_blanks() {
            true => without_blanks(roll),
            false => roll.clone(),
        }
    }
}

pub(crate) fn without_blanks(roll: &Members) -> Members {
    roll.iter()
        .filter(|&pe| recovery::fate(pe) != Fate::Gone)
        .collect()
}
