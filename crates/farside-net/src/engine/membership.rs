//! Peers that the launcher has declared dead.

use super::Engine;
use crate::{Cause, Error};

impl Engine {
    /// Forgets a dead peer, and all that it has left here except its lock tickets.
    pub fn abandon(&mut self, pe: usize) {
        let Some(peer) = self.peers.get_mut(pe) else {
            return;
        };
        peer.failure = Some(Cause::Abandoned);
        self.failures
            .retain(|error| !matches!(error, Error::Peer { pe: failed, .. } if *failed == pe));
        self.news = true;
        self.drop_traffic(pe);
        self.letters.retain(|&(_, source, ..), _| source != pe);
        self.offers.retain(|_, offer| offer.pe != pe);
        self.parked.retain(|watch| watch.pe != pe);
        self.active_parts.retain(|&(source, _), _| source != pe);
    }

    pub fn is_abandoned(&self, pe: usize) -> bool {
        (self.peers.get(pe)).is_some_and(|peer| peer.failure == Some(Cause::Abandoned))
    }
}
