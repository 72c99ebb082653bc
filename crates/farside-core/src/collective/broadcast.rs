//! Broadcast.

use crate::error::Result;
use crate::mailbox::{Call, Kind};
use crate::rma::Elements;
use crate::runtime::Runtime;
use crate::team::Team;
use farside_sys::copy;

/// Below this, a root that helped would mostly move cache lines to the wrong core.
const WORTH_SHARING: usize = 32 << 10;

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
        team.check_rank("PE_root", root)?;
        let (root, bytes) = (root as u32, elements.bytes()?);
        let is_root = team.rank() == root;
        let receives = !is_root || (to_root && dest != source);
        let buffers = self.buffers(
            dest,
            bytes * usize::from(receives),
            source,
            bytes * usize::from(is_root),
        )?;
        let (call, dest, source) = (
            Call::new(Kind::Broadcast, root, bytes as u64),
            dest as *mut u8,
            source as *const u8,
        );

        if bytes <= team.mailbox.capacity() {
            // SAFETY: the buffers that this member uses are checked, and the payload has room.
            unsafe {
                let fill = |payload| copy::bytes(payload, source, bytes * usize::from(is_root));
                let meeting = self.waiter.arrive_with(team, call, fill)?.complete()?;
                copy::bytes(dest, meeting.payload(root), bytes * usize::from(receives));
            }
            return Ok(());
        }

        // A root with no copy of its own to make writes the tail of everyone else's.
        let pushed = if to_root || bytes < WORTH_SHARING {
            0
        } else {
            bytes / team.size() as usize / 64 * 64
        };
        let pulled = bytes - pushed;
        // SAFETY: each member has checked the buffers that it shows, for the same size.
        self.between_rounds(team, call, buffers, |shown| unsafe {
            if receives {
                copy::bytes(dest, shown.source(root), pulled);
            } else if pushed != 0 {
                for rank in (0..team.size()).filter(|&rank| rank != root) {
                    copy::bytes(shown.dest(rank).add(pulled), source.add(pulled), pushed);
                }
            }
        })
    }
}
