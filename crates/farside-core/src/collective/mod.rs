//! Collectives, for teams and active sets alike.
//!
//! Data that fits in a mailbox slot travels with the flag, in one round. Larger data takes two:
//! the first shows where each member's buffers are, the members then share the copying between
//! them, and the second says that all buffers are free again.

mod broadcast;
mod gather;
mod kernel;
mod reduce;

pub use kernel::{Combine, Number, Operator};
pub use reduce::{Fold, Reduction};

use crate::error::Result;
use crate::mailbox::{Call, Kind, Meeting};
use crate::runtime::Runtime;
use crate::space::{Access, Place};
use crate::team::Team;

/// Where a member's buffers are, as encoded places.
#[derive(Clone, Copy)]
struct Buffers {
    dest: u64,
    source: u64,
}

/// The members' buffers, between the two rounds of a large collective.
struct Shown<'a> {
    runtime: &'a Runtime,
    team: &'a Team,
    meeting: Meeting<'a>,
}

impl Shown<'_> {
    fn dest(&self, rank: u32) -> *mut u8 {
        self.view(rank, |buffers| buffers.dest)
    }

    fn source(&self, rank: u32) -> *const u8 {
        self.view(rank, |buffers| buffers.source)
    }

    #[inline(always)]
    fn view(&self, rank: u32, pick: impl Fn(Buffers) -> u64) -> *mut u8 {
        // SAFETY: a `Shown` is made only of a round in which this member showed its buffers.
        let buffers = unsafe { self.meeting.value(rank) };
        self.runtime
            .space
            .view(Place::decode(pick(buffers)), self.team.pe(rank))
    }
}

impl Runtime {
    /// Collective. Completes this PE's operations, and waits for the team.
    #[inline]
    pub fn barrier(&self, team: &Team) -> Result<()> {
        // On a node, the flag's release order is all the completion that there is to do.
        self.waiter.meet(team, Call::plain(Kind::Barrier))
    }

    /// Collective. Waits for the team.
    #[inline]
    pub fn sync(&self, team: &Team) -> Result<()> {
        self.waiter.meet(team, Call::plain(Kind::Sync))
    }

    /// Checks a collective's buffers. One of no bytes may be anything, null included.
    #[inline(always)]
    fn buffers(
        &self,
        dest: usize,
        dest_bytes: usize,
        source: usize,
        source_bytes: usize,
    ) -> Result<Buffers> {
        let check = |argument, address, bytes, access| match bytes {
            0 => Ok(0),
            _ => self
                .space
                .locate(argument, address, bytes, access)
                .map(Place::encode),
        };
        Ok(Buffers {
            dest: check("dest", dest, dest_bytes, Access::Write)?,
            source: check("source", source, source_bytes, Access::Read)?,
        })
    }

    /// Runs this member's share of a large collective between its two rounds.
    fn between_rounds(
        &self,
        team: &Team,
        call: Call,
        buffers: Buffers,
        share: impl FnOnce(&Shown),
    ) -> Result<()> {
        let meeting = self.waiter.exchange(team, call, buffers)?;
        share(&Shown {
            runtime: self,
            team,
            meeting,
        });
        self.waiter.meet(team, call)
    }
}

/// The ranks starting at this member's, so that the members don't all read one PE at once.
fn staggered(team: &Team) -> impl Iterator<Item = u32> + use<> {
    (team.rank()..team.size()).chain(0..team.rank())
}
