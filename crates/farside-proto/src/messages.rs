//! One PE's side of the message layer, in which every send ends in one acknowledgement or one
//! negative one, and collectives are [agreements](crate::agreement).

use crate::agreement::{self, Agreement, Step, Tree};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;

/// Folds the second value into the first. It must be associative.
pub type Combiner = Box<dyn Fn(&mut Vec<u8>, &[u8]) + Send>;

/// The numbers are the sender's tickets.
#[derive(Debug, Serialize, Deserialize)]
pub enum Word {
    Payload(u64, u32, ByteBuf),
    /// The payload waits with its sender, until the receiver polls and asks for it.
    Offer(u64),
    Request(u64),
    Ping(u64),
    Ack(u64),
    /// The sender plays dead from now on.
    Failed,
    Vote(agreement::Message),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    Payload {
        pe: u32,
        class: u32,
        bytes: Vec<u8>,
    },
    Ack {
        ticket: u64,
        pe: u32,
    },
    Nack {
        ticket: u64,
        pe: u32,
    },
    Collective {
        ticket: u64,
        value: Vec<u8>,
        dead: Vec<u32>,
    },
}

pub struct Layer {
    me: u32,
    members: Vec<u32>,
    tickets: u64,
    /// Each with its PE, and its payload until that is asked for.
    unanswered: BTreeMap<u64, (u32, Option<Word>)>,
    offers: Vec<(u32, u64)>,
    dead: BTreeSet<u32>,
    agreement: Agreement,
    /// The first has been proposed.
    votes: VecDeque<(u64, Vec<u8>, Combiner)>,
    events: VecDeque<Event>,
    /// For the caller to send, in order.
    pub outbox: Vec<(u32, Word)>,
}

impl Layer {
    pub fn new(me: u32, members: Vec<u32>) -> Self {
        Self {
            me,
            agreement: Agreement::new(Tree::from_iter(members.iter().copied()), me),
            members,
            tickets: 0,
            unanswered: BTreeMap::new(),
            offers: Vec::new(),
            dead: BTreeSet::new(),
            votes: VecDeque::new(),
            events: VecDeque::new(),
            outbox: Vec::new(),
        }
    }

    pub fn has_failed(&self, pe: u32) -> bool {
        self.dead.contains(&pe)
    }

    /// `words` gives what leaves now, and what waits to be asked for.
    fn start(&mut self, pe: u32, words: impl FnOnce(u64) -> (Word, Option<Word>)) -> u64 {
        self.tickets += 1;
        let ticket = self.tickets;
        if self.has_failed(pe) || self.has_failed(self.me) {
            self.events.push_back(Event::Nack { ticket, pe });
        } else {
            let (first, second) = words(ticket);
            self.unanswered.insert(ticket, (pe, second));
            self.outbox.push((pe, first));
        }
        ticket
    }

    pub fn send(&mut self, pe: u32, class: u32, bytes: Vec<u8>, is_eager: bool) -> u64 {
        self.start(pe, |ticket| {
            let payload = Word::Payload(ticket, class, bytes.into());
            match is_eager {
                true => (payload, None),
                false => (Word::Offer(ticket), Some(payload)),
            }
        })
    }

    pub fn ping(&mut self, pe: u32) -> u64 {
        self.start(pe, |ticket| (Word::Ping(ticket), None))
    }

    /// Votes run one at a time, in the order of these calls.
    pub fn vote(&mut self, value: Vec<u8>, combiner: Combiner) -> u64 {
        self.tickets += 1;
        self.votes.push_back((self.tickets, value, combiner));
        if self.votes.len() == 1 {
            self.propose();
        }
        self.tickets
    }

    fn propose(&mut self) {
        if let Some(value) = self.votes.front_mut().map(|vote| mem::take(&mut vote.1)) {
            self.agree(|agreement, combine| agreement.propose(value, combine));
        }
    }

    fn agree(&mut self, act: impl FnOnce(&mut Agreement, agreement::Combine) -> Step) {
        // Nothing is combined before this PE has proposed.
        let combine = |sum: &mut Vec<u8>, more: &[u8]| self.votes[0].2(sum, more);
        let step = act(&mut self.agreement, &combine);
        let words = step.sends.into_iter().map(|(pe, it)| (pe, Word::Vote(it)));
        self.outbox.extend(words);
        if let Some(agreement::Decision { value, dead }) = step.decision
            && let Some((ticket, ..)) = self.votes.pop_front()
        {
            self.events.push_back(Event::Collective {
                ticket,
                value,
                dead,
            });
            self.propose();
        }
    }

    /// Makes this PE dead to the layer, here and everywhere.
    pub fn fail(&mut self) {
        let others = self.members.iter().filter(|&&pe| pe != self.me);
        self.outbox.extend(others.map(|&pe| (pe, Word::Failed)));
        self.dead.insert(self.me);
        self.refuse(|_| true);
    }

    fn refuse(&mut self, is_lost: impl Fn(u32) -> bool) {
        self.unanswered.retain(|&ticket, &mut (pe, _)| {
            (self.events).extend(is_lost(pe).then_some(Event::Nack { ticket, pe }));
            !is_lost(pe)
        });
    }

    pub fn on_death(&mut self, pe: u32) {
        if !self.has_failed(self.me) && self.dead.insert(pe) {
            self.refuse(|other| other == pe);
            self.agree(|agreement, combine| agreement.on_death(pe, combine));
        }
    }

    pub fn on_word(&mut self, pe: u32, word: Word) {
        match word {
            _ if self.has_failed(pe) || self.has_failed(self.me) => {}
            Word::Payload(ticket, class, bytes) => {
                let bytes = bytes.into_vec();
                self.events.push_back(Event::Payload { pe, class, bytes });
                self.outbox.push((pe, Word::Ack(ticket)));
            }
            Word::Offer(ticket) => self.offers.push((pe, ticket)),
            Word::Request(ticket) => {
                let payload = self.unanswered.get_mut(&ticket).and_then(|it| it.1.take());
                self.outbox.extend(payload.map(|payload| (pe, payload)));
            }
            Word::Ping(ticket) => self.outbox.push((pe, Word::Ack(ticket))),
            Word::Ack(ticket) => {
                let answered = self.unanswered.remove(&ticket);
                (self.events).extend(answered.map(|_| Event::Ack { ticket, pe }));
            }
            Word::Failed => self.on_death(pe),
            Word::Vote(message) => {
                self.agree(|agreement, combine| agreement.on_message(pe, message, combine));
            }
        }
    }

    /// Asks for the payloads on offer, and gives the next event.
    pub fn poll(&mut self) -> Option<Event> {
        let requests = self.offers.drain(..);
        (self.outbox).extend(requests.map(|(pe, ticket)| (pe, Word::Request(ticket))));
        self.events.pop_front()
    }
}
