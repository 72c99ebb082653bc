//! Taking what has completed from the provider, and keeping it supplied with receive buffers.
//!
//! A round trip waits for all that runs between a packet's arrival and the next send. So that path
//! is inlined into one function, and whatever is rare or can wait is kept out of it.

use super::outbound::Outgoing;
use super::{Engine, NOBODY};
use crate::Error;
use crate::ofi::{Batch, Completion, Posted};

impl Engine {
    /// Handles what has arrived or completed, and retries what was stalled.
    pub fn poll(&mut self) {
        self.poll_until_news(1);
    }

    /// Polls up to `limit` times.
    #[inline(never)]
    pub fn poll_until_news(&mut self, limit: u32) {
        if !self.is_running() {
            return;
        }
        if !self.unposted_receives.is_empty() {
            self.post_receives();
        }
        for _ in 0..limit {
            self.take_completions();
            if self.has_chores() {
                self.do_chores();
            }
            if self.news {
                return;
            }
        }
    }

    /// Whether there is work that no event will announce, and that can't wait for the next beat.
    ///
    /// That for a peer which has been silent for a whole beat can. Otherwise the many PEs that wait
    /// for one to accept their connections would take the CPU that it needs to do so.
    pub fn needs_polling(&self) -> bool {
        let is_lively =
            |&pe: &usize| self.peers[pe].silent_beats == 0 || self.peers[pe].heard_this_beat;
        self.endpoint.wait_fd().is_none()
            || self.has_own_chores()
            || self.stalled.members.iter().any(is_lively)
    }

    #[inline(always)]
    fn has_chores(&self) -> bool {
        !self.stalled.members.is_empty() | self.has_own_chores()
    }

    #[inline(always)]
    fn has_own_chores(&self) -> bool {
        self.parked.len() | self.deferred.len() != 0 || self.has_orphans || self.lacks_receives()
    }

    #[inline(never)]
    fn do_chores(&mut self) {
        self.answer_watches();
        if !self.deferred.is_empty() {
            self.send_deferred();
        }
        for index in (0..self.stalled.members.len()).rev() {
            let pe = self.stalled.remove_at(index);
            self.attend(pe);
        }
        if self.lacks_receives() {
            self.post_receives();
        }
        if self.has_orphans {
            self.recall_orphans();
        }
    }

    /// Returns whether there were any.
    #[inline(always)]
    pub(super) fn take_completions(&mut self) -> bool {
        let mut batch = Batch::EMPTY;
        let entries = match self.endpoint.poll(&mut batch) {
            Ok(entries) => entries,
            Err(code) => return self.take_failure(code),
        };
        for entry in entries {
            self.news = true;
            match self.endpoint.completion(entry) {
                Some(Completion { context, len }) if context < self.limits.receive_buffers => {
                    let len = len.min(self.limits.packet);
                    // SAFETY: The provider has given the buffer back, and it is not posted
                    // again before this call returns.
                    self.receive(unsafe { std::slice::from_raw_parts(self.buffer(context), len) });
                    self.unposted_receives.push(context);
                }
                Some(Completion { context, .. }) => self.end_operation(context, Ok(())),
                None => {}
            }
        }
        !entries.is_empty()
    }

    /// Follows up a poll that gave an error's `code`, and returns whether an operation had failed.
    #[cold]
    fn take_failure(&mut self, code: isize) -> bool {
        let failure = match self.endpoint.take_failure(code) {
            Ok(Some(failure)) => failure,
            Ok(None) => return false,
            Err(error) => {
                self.break_down(error);
                return false;
            }
        };
        // Errors of injected sends have no context. The peer's silence reveals those.
        if let Some(context) = failure.context {
            self.news = true;
            if context < self.limits.receive_buffers {
                // This names no sender. If it was a peer, a gap in its numbers will.
                self.counters.rejected += 1;
                self.unposted_receives.push(context);
            } else {
                self.end_operation(context, Err(failure.cause));
            }
        }
        true
    }

    /// For a send or a transfer.
    #[inline(never)]
    fn end_operation(&mut self, context: usize, outcome: Result<(), String>) {
        let (pe, outgoing) = match context.checked_sub(self.buffer_owners.len()) {
            None => (
                self.buffer_owners[context],
                Outgoing::Packet {
                    buffer: context,
                    len: 0,
                },
            ),
            Some(number) => (self.rdma.peer_of(number), Outgoing::Transfer(number)),
        };
        match (pe, outcome) {
            (None, _) => {}
            (Some(NOBODY), _) => self.discard(outgoing),
            (Some(pe), Err(cause)) => self.lose(pe, outgoing, cause),
            (Some(pe), Ok(())) => {
                if matches!(outgoing, Outgoing::Transfer(_)) {
                    self.peers[pe].hear();
                }
                self.discard(outgoing);
            }
        }
    }

    /// A few buffers can wait for the next poll, when the program has acted on what they held.
    #[inline(always)]
    fn lacks_receives(&self) -> bool {
        self.unposted_receives.len() > self.limits.receive_buffers / 16
    }

    #[inline(never)]
    pub(super) fn post_receives(&mut self) {
        while let Some(&number) = self.unposted_receives.last() {
            let start = self.buffer(number);
            // SAFETY: The buffer is left alone until its completion.
            match unsafe { self.endpoint.receive(number, start, self.limits.packet) } {
                Posted::Busy => break,
                Posted::Failed(code) => {
                    let cause = self.endpoint.describe(code);
                    return self.break_down(Error::system("fi_recv", cause));
                }
                Posted::Started | Posted::Copied => self.unposted_receives.pop(),
            };
        }
    }

    /// Gives up on the endpoint.
    #[cold]
    pub(super) fn break_down(&mut self, error: Error) {
        if self.broken.is_none() {
            self.failures.push(error.clone());
            self.broken = Some(error);
            self.news = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Engine, Phase};
    use crate::memory::Memory;
    use crate::{Options, Region};
    use farside_proto::wire::Request;
    use std::time::{Duration, Instant};

    fn engine(me: usize) -> Engine {
        let heap = Region {
            start: std::ptr::dangling_mut(),
            len: 0,
            writable: true,
        };
        let options = Options {
            interface: Some("lo".into()),
            ..Options::default()
        };
        Engine::new(me, 2, 7, Memory::new(vec![heap]).unwrap(), options).unwrap()
    }

    #[test]
    fn a_peer_that_is_slow_to_accept_is_left_to_the_beats_and_then_reached() {
        let mut engines = [0, 1].map(engine);
        for pe in [0, 1] {
            let address = engines[pe].endpoint.address().unwrap();
            let card = engines[pe].terms().card(pe, engines[pe].nonce, &address);
            engines[1 - pe].admit(pe, &card).unwrap();
            engines[1 - pe].phase = Phase::Connected;
        }
        let [mut caller, mut slow] = engines;
        caller.defer(1, Request::Taken { token: 0 });
        caller.poll();
        assert!(caller.needs_polling());
        caller.beat();
        assert!(!caller.needs_polling());

        let start = Instant::now();
        while slow.counters.handled == 0 {
            assert!(start.elapsed() < Duration::from_secs(60));
            slow.poll();
            caller.poll();
        }
    }
}
