//! Noticing that a peer is gone, and parting from those that are not.

use super::{Engine, Peer, Phase};
use crate::{Cause, Error, Options};
use std::time::Duration;

/// Silence is counted in beats, so that time for which we were stopped ourselves is left out.
const SILENT_BEATS: u32 = 32;

impl Options {
    pub(crate) fn beat(&self) -> Duration {
        self.silence_limit
            .map_or(Duration::from_millis(250), |limit| limit / SILENT_BEATS)
    }
}

impl Peer {
    pub(super) fn hear(&mut self) {
        self.ever_heard = true;
        self.heard_this_beat = true;
    }

    /// Whether both sides have said goodbye, so that the peer may be gone.
    pub(super) fn has_parted(&self) -> bool {
        self.said_goodbye && self.heard_goodbye
    }

    fn is_expected_to_speak(&self) -> bool {
        self.waiters > 0
            || self.transfers > 0
            || self.buffers_held > 0
            || !self.requests_out.is_settled()
            || !self.fetches.is_empty()
            || self.order.has_gap()
            || self.log.has_records()
            || self.outage.is_some()
            || self.said_goodbye && !self.heard_goodbye
    }
}

impl Engine {
    /// Reports what we have handled to all who don't know it yet, asks the silent peers that
    /// we wait for to speak, and gives up on those that stay silent.
    pub fn beat(&mut self) {
        if !self.is_running() {
            return;
        }
        for pe in 0..self.peers.len() {
            let peer = &mut self.peers[pe];
            if peer.failure.is_some() {
                continue;
            }
            let heard = std::mem::take(&mut peer.heard_this_beat);
            let silent = !heard && peer.is_expected_to_speak();
            if !heard && !silent {
                peer.log.trim();
            }
            peer.silent_beats = if silent {
                peer.silent_beats.saturating_add(1)
            } else {
                0
            };
            match self.options.silence_limit {
                Some(limit) if peer.silent_beats >= SILENT_BEATS => {
                    let cause = match &peer.outage {
                        Some(outage) => Cause::Connection(outage.cause.clone()),
                        None if peer.order.has_gap() => Cause::LostPacket,
                        None if peer.ever_heard => Cause::Silent(limit),
                        None => Cause::Unreachable(limit),
                    };
                    self.fail(pe, cause);
                }
                _ => {
                    peer.must_ask |= silent && peer.unsent.is_empty();
                    peer.must_answer |= peer.requests_in.has_news() && !peer.said_goodbye;
                    if peer.must_ask || peer.must_answer {
                        self.attend(pe);
                    }
                    self.mend(pe, heard);
                }
            }
        }
        self.endpoint.tune_new_sockets();
        if self.has_orphans {
            self.poll();
        }
    }

    /// Gives up on `pe` for good.
    #[cold]
    pub fn fail(&mut self, pe: usize, cause: Cause) {
        if self.peers[pe].failure.is_some() {
            return;
        }
        // After our goodbye the peer may well be gone, and its own goodbye lost on the way.
        if !self.peers[pe].said_goodbye
            || matches!(cause, Cause::Protocol(_)) && !self.peers[pe].has_parted()
        {
            self.failures.push(Error::Peer {
                pe,
                cause: cause.clone(),
            });
        }
        self.peers[pe].failure = Some(cause);
        self.news = true;
        self.drop_traffic(pe);
    }

    /// Says goodbye to every peer that we have exchanged packets with.
    pub fn start_closing(&mut self) {
        self.send_all_requests();
        self.phase = Phase::Closing;
        for pe in 0..self.peers.len() {
            self.attend(pe);
        }
    }

    /// A peer that we can't leave yet.
    pub fn lingering_peer(&self) -> Option<usize> {
        self.peers.iter().position(|peer| {
            let done = peer.has_parted() && peer.buffers_held == 0 && peer.backlog.is_empty();
            peer.contacted && peer.failure.is_none() && !done
        })
    }
}
