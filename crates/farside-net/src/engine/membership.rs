//! Taking peers in, and forgetting those that the launcher has declared dead.

use super::{Engine, Peer, Watching};
use crate::{Cause, Error, Result};

impl Engine {
    /// Checks the card of `pe`, and learns how to reach it.
    pub fn admit(&mut self, pe: usize, card: &[u8]) -> Result<()> {
        let refuse = |why| Error::Peer {
            pe,
            cause: Cause::Incompatible(why),
        };
        let (nonce, address) = self
            .terms()
            .accept(pe, card)
            .map_err(|why| refuse(why.into()))?;
        self.endpoint.add_peer(pe, address).map_err(refuse)?;
        self.peers[pe].nonce = nonce;
        Ok(())
    }

    pub fn readmit(&mut self, pe: usize, card: &[u8]) -> Result<()> {
        self.check_endpoint()?;
        if !self.is_abandoned(pe) {
            return Err(Error::Invalid(format!("PE {pe} has not been abandoned")));
        }
        let old_nonce = self.peers[pe].nonce;
        self.admit(pe, card)?;
        let Peer {
            nonce,
            waiters,
            incarnation,
            ..
        } = self.peers[pe];
        if nonce == old_nonce {
            return Err(Error::Invalid(format!(
                "that is the card of the PE {pe} that was abandoned"
            )));
        }
        self.peers[pe] = Peer {
            nonce,
            waiters,
            incarnation: incarnation + 1,
            ..Peer::default()
        };
        self.news = true;
        Ok(())
    }

    /// What packets from the endpoint with one nonce to that with another carry.
    #[inline(always)]
    pub(super) fn secret(&self, source: u64, destination: u64) -> u128 {
        self.secret ^ (u128::from(source) << 64 | u128::from(destination))
    }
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
        self.letters.forget(pe);
        self.offers.retain(|_, offer| offer.pe != pe);
        self.parked.retain(|watch| watch.pe != pe);
        self.active_parts.retain(|&(source, _), _| source != pe);
        self.deferred.retain(|&(to, _)| to != pe);
        self.watching.retain(
            |_, state| !matches!(state, Watching::Forsaken { pe: home, .. } if *home == pe),
        );
        self.rdma.forget(pe);
        if self.has_orphans {
            self.poll();
        }
    }

    #[inline(always)]
    pub fn is_abandoned(&self, pe: usize) -> bool {
        (self.peers.get(pe)).is_some_and(|peer| matches!(peer.failure, Some(Cause::Abandoned)))
    }
}
