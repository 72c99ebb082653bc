//! Collectives, for teams and active sets alike.
//!
//! On a node, data that fits in a mailbox slot travels with the flag, in one round. Larger data
//! takes two: the first shows where each member's buffers are, the members then share the copying
//! between them, and the second says that all buffers are free again. `span` builds the collectives
//! of teams on several nodes from these.

mod blanks;
mod broadcast;
mod gather;
mod kernel;
mod reduce;
mod scratch;
mod span;
mod varied;

pub use kernel::{Combine, Number, Operator};
pub(crate) use reduce::Arithmetic;
pub use reduce::{Fold, Reduction};
pub(crate) use span::Span;
pub use varied::Slices;

use crate::error::{Error, Result};
use crate::mailbox::{Call, Kind, Mailbox, Meeting};
use crate::observe::observed;
use crate::runtime::Runtime;
use crate::space::{Access, Place};
use crate::team::Team;
use bytemuck::Pod;
use farside_proto::schedule::staggered;

/// Where a member's buffers are, as encoded places.
#[derive(Clone, Copy)]
struct Buffers {
    dest: u64,
    source: u64,
}

/// The buffers of a node's members, between the two rounds of a large collective.
struct Shown<'a> {
    runtime: &'a Runtime,
    mailbox: &'a Mailbox,
    meeting: Meeting<'a>,
    /// Kept for the same reason as an `Echo`.
    mine: Buffers,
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
        let buffers = match rank == self.mailbox.rank() {
            true => self.mine,
            // SAFETY: a `Shown` is asked only about members that showed their buffers.
            false => unsafe { self.meeting.value(rank) },
        };
        let view = self
            .runtime
            .space
            .mapped(Place::decode(pick(buffers)), self.mailbox.pe(rank));
        view.expect("a mailbox's members are on this node")
    }
}

impl Runtime {
    /// Collective. Completes this PE's operations, and waits for the team.
    #[inline]
    pub fn barrier(&self, team: &Team) -> Result<()> {
        observed!(Collective::Barrier.on(team), self.barrier(team));
        if self.is_catching_up() {
            return self.quiet_network();
        }
        self.complete_and_meet(team, Call::plain(Kind::Barrier))
    }

    /// Collective. Waits for the team.
    #[inline]
    pub fn sync(&self, team: &Team) -> Result<()> {
        observed!(Collective::Sync.on(team), self.sync(team));
        if self.is_catching_up() {
            return Ok(());
        }
        self.meet(team, Call::plain(Kind::Sync))
    }

    /// Collective. The barrier before or after a loan of symmetric memory, which pairs only with
    /// the same end of a loan of the same `name`.
    #[inline]
    pub fn loan_barrier(&self, name: u64, is_return: bool) -> Result<()> {
        observed!(
            Collective::Barrier.on(self.world()),
            self.loan_barrier(name, is_return)
        );
        if self.is_catching_up() {
            return self.quiet_network();
        }
        let kind = if is_return { Kind::Return } else { Kind::Lend };
        self.complete_and_meet(self.world(), Call::new(kind, 0, name))
    }

    /// A barrier under any name. On a node, the flag's release order completes all there is.
    #[inline(always)]
    pub(crate) fn complete_and_meet(&self, team: &Team, call: Call) -> Result<()> {
        self.quiet_network()?;
        self.meet(team, call)
    }

    #[inline(always)]
    pub(crate) fn meet(&self, team: &Team, call: Call) -> Result<()> {
        if crate::tags::is_logging() {
            return self.logged_gather(team, call, &[]).map(drop);
        }
        match self.spanning(team, call) {
            Some(spanning) => spanning.meet(),
            None => self.waiter.meet(&team.mailbox, call),
        }
    }

    /// Collective. Every member's small `value`, by rank.
    pub(crate) fn gather_values<T: Pod>(
        &self,
        team: &Team,
        call: Call,
        value: T,
    ) -> Result<Vec<T>> {
        let mine = bytemuck::bytes_of(&value);
        let all = match crate::tags::is_logging() {
            true => Some(self.logged_gather(team, call, mine)?),
            false => self
                .spanning(team, call)
                .map(|it| it.gather(mine))
                .transpose()?,
        };
        if let Some(all) = all {
            return Ok(all
                .chunks_exact(size_of::<T>())
                .map(bytemuck::pod_read_unaligned)
                .collect());
        }
        let meeting = self.waiter.exchange(&team.mailbox, call, value)?;
        // SAFETY: any bytes are a valid `T`.
        Ok((0..team.size())
            .map(|rank| unsafe { meeting.value(rank) })
            .collect())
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

    /// The first round of a large collective on a node.
    fn show<'a>(&'a self, mailbox: &'a Mailbox, call: Call, buffers: Buffers) -> Result<Shown<'a>> {
        Ok(Shown {
            runtime: self,
            mailbox,
            meeting: self.waiter.exchange(mailbox, call, buffers)?,
            mine: buffers,
        })
    }

    /// Runs this member's share of a large collective between its two rounds.
    fn between_rounds(
        &self,
        mailbox: &Mailbox,
        call: Call,
        buffers: Buffers,
        share: impl FnOnce(&Shown),
    ) -> Result<()> {
        share(&self.show(mailbox, call, buffers)?);
        self.waiter.meet(mailbox, call)
    }
}

#[inline(always)]
pub(crate) fn check_room(total: usize, room: usize) -> Result<()> {
    if total <= room {
        return Ok(());
    }
    Error::argument(format!(
        "dest is too short: the PEs bring {total} bytes, and it holds {room}"
    ))
}
