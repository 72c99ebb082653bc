//! Broadcasts across nodes.

use super::data::read;
use super::{Spanning, concatenate};
use crate::collective::broadcast::Broadcast;
use crate::error::Result;
use crate::mailbox::Meeting;
use farside_sys::copy;

impl Spanning<'_> {
    /// `root` counts in the team.
    #[inline(never)]
    pub(in crate::collective) fn broadcast(&self, root: u32, job: Broadcast) -> Result<()> {
        let (is_root, root_pe) = (self.team.rank() == root, self.team.pe(root));
        let (dest, source) = (self.own(job.buffers.dest), self.own(job.buffers.source));
        let local_root = self.mailbox().rank_of(root_pe);
        if self.is_small(job.bytes) {
            // SAFETY: the root has checked its source.
            let payload = unsafe { read(source, job.bytes * usize::from(is_root)) };
            let condense = |meeting: Meeting| {
                local_root
                    .and_then(|rank| self.payloads(meeting, job.bytes).nth(rank as usize))
                    .unwrap_or_default()
                    .to_vec()
            };
            let data = self.round(payload, condense, &concatenate)?;
            // SAFETY: a member that receives has checked its dest.
            unsafe {
                copy::bytes(
                    dest,
                    data.as_ptr(),
                    data.len().min(job.bytes) * usize::from(job.receives),
                )
            };
            return Ok(());
        }

        let speaker = local_root.unwrap_or(0);
        let speaks = self.mailbox().rank() == speaker;
        let is_carried = self.carries_broadcast(job.bytes);
        if is_carried && self.is_alone() {
            let (tag, array) = (self.begin_round()?, is_root.then_some(source.cast_const()));
            // SAFETY: the root has checked its source, and a member that receives its dest.
            unsafe {
                copy::bytes(
                    dest,
                    source,
                    job.bytes * usize::from(is_root && job.receives),
                );
                self.carry_broadcast(tag, array, dest, job.bytes)?;
            }
            return Ok(());
        } else if is_carried {
            self.carry_to_leaders(local_root, job)?;
        } else {
            self.meet()?;
            let (tag, node) = (self.span.next_round(), self.span.nodes[root as usize]);
            if speaks {
                let array = if is_root { source } else { dest };
                // SAFETY: the root has checked its source, and the others their dests.
                unsafe { self.broadcast_between_nodes(tag, array, job.bytes, node, root_pe)? };
            }
        }
        let job = if local_root.is_some() {
            job
        } else {
            Broadcast::of_dest(job.buffers, job.bytes, speaks)
        };
        self.runtime
            .broadcast_on_node(self.mailbox(), self.call, speaker, job)
    }

    /// A round that fills the leaders' dests, except on the root's node. The others don't wait for
    /// its end, so a round on the node must follow.
    fn carry_to_leaders(&self, local_root: Option<u32>, job: Broadcast) -> Result<()> {
        let tag = self.begin_round()?;
        let shown = self.runtime.show(self.mailbox(), self.call, job.buffers)?;
        if self.is_leader() {
            let dest = self.own(job.buffers.dest);
            let mut array = local_root.map(|rank| shown.source(rank));
            // SAFETY: the root has checked its source, and leaves it alone until the next round.
            // Any other member has checked its dest.
            unsafe {
                // A card's registration cache can't see a neighbour give its pages back.
                if let (Some(source), Some(1..)) = (array, local_root)
                    && crate::link::required()?.network.pins_memory()
                {
                    copy::bytes(dest, source, job.bytes);
                    array = Some(dest);
                }
                self.carry_broadcast(tag, array, dest, job.bytes)?;
            }
        }
        Ok(())
    }
}
