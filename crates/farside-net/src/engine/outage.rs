//! Making up for what a broken connection loses, and breaking connections to recall RDMA.

use super::outbound::Outgoing;
use super::{Engine, NOBODY};
use crate::Cause;
use crate::sockets::Knock;

/// How many beats running a peer's port must refuse us before it is certainly gone. A peer that
/// restarts its endpoint closes the port for a moment.
const REFUSALS: u32 = 4;

/// A broken connection to a peer that has not been heard since.
pub(super) struct Outage {
    pub cause: String,
    /// The transfers to start again.
    pub transfers: Vec<usize>,
    knock: Option<Knock>,
    refusals: u32,
}

impl Engine {
    /// Takes note of an operation that failed. The log covers a packet.
    #[cold]
    pub(super) fn lose(&mut self, pe: usize, outgoing: Outgoing, cause: String) {
        let peer = &mut self.peers[pe];
        peer.heard_this_beat = false;
        let outage = peer.outage.get_or_insert_with(|| {
            Box::new(Outage {
                cause,
                transfers: Vec::new(),
                knock: None,
                refusals: 0,
            })
        });
        match outgoing {
            Outgoing::Packet { buffer, .. } => self.release_buffer(buffer),
            Outgoing::Transfer(number) => outage.transfers.push(number),
        }
    }

    /// Does a beat's repairs for `pe`.
    pub(super) fn mend(&mut self, pe: usize, heard: bool) {
        let peer = &mut self.peers[pe];
        // A gap that outlasts a beat is more than packets overtaking each other.
        let gap = peer.order.has_gap().then(|| peer.order.expected());
        if std::mem::replace(&mut peer.last_gap, gap) == gap && gap.is_some() {
            self.ask_for_repeats(pe);
        }
        let Some(mut outage) = self.peers[pe].outage.take() else {
            return;
        };
        let is_hopeless = if heard {
            !outage
                .transfers
                .iter()
                .all(|&number| self.rdma.may_retry(number))
        } else {
            let knock = self.endpoint.socket_address(pe).and_then(Knock::start);
            let last = std::mem::replace(&mut outage.knock, knock);
            outage.refusals = if last.is_some_and(Knock::was_refused) {
                outage.refusals + 1
            } else {
                0
            };
            outage.refusals >= REFUSALS
        };
        if is_hopeless {
            let cause = Cause::Connection(outage.cause.clone());
            self.peers[pe].outage = Some(outage);
            self.fail(pe, cause);
        } else if heard {
            for number in outage.transfers {
                self.counters.repeated += 1;
                self.enqueue(pe, Outgoing::Transfer(number));
            }
        } else {
            self.peers[pe].outage = Some(outage);
        }
    }

    /// Frees the callers' memory and our buffers from operations that are stuck for a failed
    /// peer. TCP would finish them if the peer resumed, and forgets them only with the endpoint.
    /// A network card ends them by itself.
    #[cold]
    pub(super) fn recall_orphans(&mut self) {
        self.has_orphans = false;
        if !self.endpoint.provider.is_software() {
            return;
        }
        // Those for a process that is really dead are being cancelled already.
        for _ in 0..64 {
            if !self.orphans_matter() || !self.take_completions() {
                break;
            }
        }
        if self.orphans_matter()
            && let Err(error) = self.restart_endpoint()
        {
            self.break_down(error);
        }
    }

    fn orphans_matter(&self) -> bool {
        let owners = self.buffer_owners.iter();
        let buffers = owners.filter(|&&owner| owner == Some(NOBODY)).count();
        buffers > self.limits.send_buffers / 8 || self.rdma.has_earlier(NOBODY, u64::MAX)
    }

    /// To the living peers, this is one more broken connection.
    fn restart_endpoint(&mut self) -> crate::Result<()> {
        self.endpoint.restart()?;
        self.news = true;
        self.unposted_receives = (0..self.limits.receive_buffers).collect();
        for (pe, outgoing) in self.posted_operations() {
            match pe {
                NOBODY => self.discard(outgoing),
                _ => self.lose(pe, outgoing, "this PE restarted its endpoint".into()),
            }
        }
        self.post_receives();
        for pe in 0..self.peers.len() {
            if self.peers[pe].contacted && self.peers[pe].failure.is_none() {
                self.peers[pe].log.rewind();
                self.ask_for_repeats(pe);
                self.attend(pe);
            }
        }
        Ok(())
    }

    /// What the provider has taken and not completed, and for whom.
    fn posted_operations(&self) -> Vec<(usize, Outgoing)> {
        let owners = self.buffer_owners.iter().enumerate();
        let packets = owners
            .filter_map(|(buffer, owner)| Some(((*owner)?, Outgoing::Packet { buffer, len: 0 })));
        let transfers = self
            .rdma
            .numbers()
            .map(|(number, pe)| (pe, Outgoing::Transfer(number)));
        let is_posted = |&(pe, outgoing): &(usize, Outgoing)| {
            pe == NOBODY || !self.peers[pe].holds_back(outgoing)
        };
        packets.chain(transfers).filter(is_posted).collect()
    }
}
