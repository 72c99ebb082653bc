//! Carries the [agreement](farside_proto::agreement) between the PEs of a job of several nodes.

use crate::error::Result;
use crate::lifecycle::locked;
use crate::link::{Impatient, Link, VOTE};
use crate::process::Process;
use crate::wait::{Blocker, Condition, Waiter};
use farside_net::Network;
use farside_proto::agreement::{Agreement, Decision, Step, Tree};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// One era's agreements.
pub(crate) struct Vote {
    state: Mutex<State>,
}

struct State {
    agreement: Agreement,
    /// A handler may not send, so messages wait here for the voter or the listener.
    outbox: VecDeque<(u32, Vec<u8>)>,
    decision: Option<Decision>,
    has_voter: bool,
}

/// Only the dead are agreed on.
fn no_value(_: &mut Vec<u8>, _: &[u8]) {}

impl State {
    fn take(&mut self, step: Step) {
        let encode = |(pe, message)| {
            (
                pe,
                postcard::to_stdvec(&message).expect("a vector takes any message"),
            )
        };
        self.outbox.extend(step.sends.into_iter().map(encode));
        self.decision = step.decision.or(self.decision.take());
    }
}

impl Vote {
    pub fn serve(network: &Network, process: &'static Process, members: Tree) -> Arc<Self> {
        let vote = Arc::new(Self {
            state: Mutex::new(State {
                agreement: Agreement::new(members, process.pe),
                outbox: VecDeque::new(),
                decision: None,
                has_voter: false,
            }),
        });
        let served = vote.clone();
        network.register(VOTE, move |delivery| {
            let Ok(message) = postcard::from_bytes(delivery.payload) else {
                return;
            };
            let mut state = locked(&served.state);
            let step = state
                .agreement
                .on_message(delivery.source as u32, message, &no_value);
            state.take(step);
            if !state.has_voter && !state.outbox.is_empty() {
                process.node.rouse_listeners();
            }
        });
        vote
    }

    pub fn on_deaths(&self, pes: &[u32]) {
        let mut state = locked(&self.state);
        let step = state.agreement.on_deaths(pes, &no_value);
        state.take(step);
    }
}

struct Decided<'a> {
    link: &'a Link,
    decision: Option<Decision>,
}

impl Condition for Decided<'_> {
    fn is_met(&mut self) -> bool {
        let has_sent_all = self.link.send_votes();
        let mut state = locked(&self.link.vote.state);
        if has_sent_all && state.outbox.is_empty() {
            self.decision = state.decision.take();
            state.has_voter = self.decision.is_none();
        }
        self.decision.is_some()
    }

    fn blocker(&self) -> Blocker {
        Blocker::Survivors
    }

    fn comes_by_network(&self) -> bool {
        true
    }
}

impl Link {
    /// Collective over the survivors. Gives the number of this era's deaths that they agree on.
    pub(super) fn vote(&self, waiter: &Waiter) -> Result<u32> {
        let mut state = locked(&self.vote.state);
        if std::mem::replace(&mut state.has_voter, true) {
            return crate::Error::argument("another thread of this PE is in a recovery call");
        }
        let step = state.agreement.propose(Vec::new(), &no_value);
        state.take(step);
        drop(state);
        self.send_votes();
        let mut decided = Decided {
            link: self,
            decision: None,
        };
        waiter.wait(&mut decided)?;
        Ok(decided
            .decision
            .map_or(0, |decision| decision.dead.len() as u32))
    }

    /// Sends the messages that there is room for, and says whether that was all.
    pub(super) fn send_votes(&self) -> bool {
        let mut messages = std::mem::take(&mut locked(&self.vote.state).outbox);
        if messages.is_empty() {
            return true;
        }
        messages.retain(|(pe, message)| {
            let sent = self
                .network
                .send_active(*pe as usize, VOTE, message, &Impatient);
            if let Err(error @ farside_net::Error::TooLong { .. }) = sent {
                crate::ending::fail("an agreement", &self.explain(error));
            }
            // Any other failure is of a PE whose death, or the job's end, is about to be announced.
            matches!(sent, Err(farside_net::Error::Interrupted))
        });
        self.network.flush();
        let has_sent_all = messages.is_empty();
        locked(&self.vote.state).outbox.extend(messages);
        has_sent_all
    }
}
