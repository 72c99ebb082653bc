//! The part of an alltoallv that crosses the network.

use super::Spanning;
use crate::collective::staggered;
use crate::collective::varied::Slice;
use crate::error::Result;
use crate::wait::Blocker;

impl Spanning<'_> {
    /// Exchanges a slice with each member on another node. An empty one is sent too, so that a
    /// receiver that expects more is told.
    ///
    /// # Safety
    /// The slices, one for each rank, must be checked.
    pub(in crate::collective) unsafe fn exchange_slices(
        &self,
        to: &[Slice],
        from: &[Slice],
    ) -> Result<()> {
        self.meet()?;
        let (runtime, team) = (self.runtime, self.team);
        let (channel, tag) = (self.span.channel, self.span.next_round());
        let afar = || {
            let ranks = staggered(team.rank(), team.size());
            ranks
                .filter(|&rank| self.span.nodes[rank as usize] != self.span.this_node)
                .map(|rank| (rank as usize, team.pe(rank)))
        };
        let link = crate::link::required()?;
        link.call_awaiting(&runtime.waiter, Blocker::Member, |network, wait| {
            let mut sendings = Vec::new();
            for (rank, pe) in afar() {
                let bytes = from[rank].own(runtime);
                // SAFETY: the slice is checked, and the program leaves it alone during the call.
                sendings
                    .push(unsafe { network.start_send(pe as usize, channel, tag, bytes, wait)? });
            }
            for (rank, pe) in afar() {
                let room = to[rank].own(runtime);
                // SAFETY: the slice is checked.
                let sent =
                    match unsafe { network.receive_into(pe as usize, channel, tag, room, wait) } {
                        Err(farside_net::Error::TooLong { len, .. }) => len,
                        received => received?,
                    };
                if let Err(mistake) = to[rank].expect(pe, sent) {
                    return Ok(Err(mistake));
                }
            }
            sendings
                .into_iter()
                .try_for_each(|sending| sending.finish(wait))
                .map(Ok)
        })?
    }
}
