//! Broadcast.

use super::Buffers;
use crate::error::Result;
use crate::mailbox::{Call, Echo, Kind, Mailbox};
use crate::observe::observed;
use crate::rma::Elements;
use crate::runtime::Runtime;
use crate::space::Place;
use crate::team::Team;
use farside_sys::copy;

/// Below this, a root that helped would mostly move cache lines to the wrong core.
const WORTH_SHARING: usize = 32 << 10;

/// One member's part in a broadcast, with its buffers checked.
#[derive(Clone, Copy)]
pub(super) struct Broadcast {
    pub buffers: Buffers,
    pub bytes: usize,
    /// Whether this member's dest is to be filled.
    pub receives: bool,
    /// Whether the root's may be. All members agree on this.
    to_root: bool,
}

impl Broadcast {
    /// From the root's dest to the others'.
    pub fn of_dest(buffers: Buffers, bytes: usize, is_root: bool) -> Self {
        Self {
            buffers: Buffers {
                source: buffers.dest,
                ..buffers
            },
            bytes,
            receives: !is_root,
            to_root: false,
        }
    }
}

impl Runtime {
    /// Collective. Copies `source` on `root` to `dest` on the others, and with `to_root` on all.
    #[inline]
    pub fn broadcast(
        &self,
        team: &Team,
        dest: usize,
        source: usize,
        elements: Elements,
        root: i32,
        to_root: bool,
    ) -> Result<()> {
        observed!(
            Collective::Broadcast {
                dest,
                source,
                elements,
                root,
                to_root
            }
            .on(team),
            self.broadcast(team, dest, source, elements, root, to_root)
        );
        let (root_pe, bytes) = (team.check_number("PE_root", root)?, elements.bytes()?);
        self.recorded(Kind::Broadcast, bytes, dest, || {
            let rank = if team.has_blanks() {
                team.rank_of(root_pe)
            } else {
                Some(root as u32)
            };
            match rank {
                Some(root) => self.broadcast_bytes(team, dest, source, bytes, root, to_root),
                None => self
                    .meet(team, Call::new(Kind::Broadcast, !0, bytes as u64))
                    .map(|()| 0),
            }
        })
    }

    /// `root` is a rank. Gives the bytes of `dest` that hold the result.
    #[inline(always)]
    fn broadcast_bytes(
        &self,
        team: &Team,
        dest: usize,
        source: usize,
        bytes: usize,
        root: u32,
        to_root: bool,
    ) -> Result<usize> {
        let is_root = team.rank() == root;
        let receives = !is_root || (to_root && dest != source);
        let buffers = self.buffers(
            dest,
            bytes * usize::from(receives),
            source,
            bytes * usize::from(is_root),
        )?;
        let call = Call::new(
            Kind::Broadcast,
            root << 1 | u32::from(to_root),
            bytes as u64,
        )
        .signed(team.signature());
        let job = Broadcast {
            buffers,
            bytes,
            receives,
            to_root,
        };
        match self.spanning(team, call) {
            // SAFETY: the buffers are checked.
            _ if crate::tags::is_logging() => unsafe {
                let source = (source, bytes * usize::from(is_root));
                self.logged_broadcast(team, call, receives.then_some(dest), source)?
            },
            Some(spanning) => spanning.broadcast(root, job)?,
            None => self.broadcast_on_node(&team.mailbox, call, root, job)?,
        }
        Ok(bytes * usize::from(!is_root || to_root))
    }

    #[inline(always)]
    pub(super) fn broadcast_on_node(
        &self,
        mailbox: &Mailbox,
        call: Call,
        root: u32,
        job: Broadcast,
    ) -> Result<()> {
        let Broadcast {
            buffers,
            bytes,
            receives,
            to_root,
        } = job;
        let [dest, source] =
            [buffers.dest, buffers.source].map(|place| self.space.own(Place::decode(place)));
        if bytes <= mailbox.capacity() {
            // SAFETY: the buffers that this member uses are checked, and the payload has room.
            unsafe {
                let (sent, echo) = (
                    bytes * usize::from(mailbox.rank() == root),
                    &mut Echo::new(),
                );
                let fill = |payload| copy::bytes(payload, source, sent);
                let meeting = self
                    .waiter
                    .meet_with_echo(mailbox, call, echo, sent, fill)?;
                copy::bytes(dest, meeting.payload(root), bytes * usize::from(receives));
            }
            return Ok(());
        }

        // A root with no copy of its own to make writes the tail of everyone else's.
        let pushed = if to_root || bytes < WORTH_SHARING {
            0
        } else {
            bytes / mailbox.size() as usize / 64 * 64
        };
        let pulled = bytes - pushed;
        // SAFETY: each member has checked the buffers that it shows, for the same size.
        self.between_rounds(mailbox, call, buffers, |shown| unsafe {
            if receives {
                copy::bytes(dest, shown.source(root), pulled);
            } else if pushed != 0 {
                for rank in (0..mailbox.size()).filter(|&rank| rank != root) {
                    copy::bytes(shown.dest(rank).add(pulled), source.add(pulled), pushed);
                }
            }
        })
    }
}
