//! Ticket locks: who has drawn a ticket here and waits for it, and our own tickets that nobody
//! waits for.

use super::{Engine, Watching};
use crate::memory::apply;
use farside_proto::wire::{Address, Atomic, Record, Reply, Request, Width};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// A peer's wait for one of our locks, whose half at `word` serves its ticket when it is `value`.
pub(super) struct Watch {
    pub pe: usize,
    pub word: *mut u8,
    pub value: u32,
    pub token: u32,
}

impl Watch {
    pub fn is_due(&self) -> bool {
        // SAFETY: The word was located in symmetric memory, which stays mapped.
        unsafe { apply(self.word, Width::Four, Atomic::Fetch) == u64::from(self.value) }
    }
}

/// How many unreleased tickets each PE has of each of our locks, by region, offset and PE.
#[derive(Default)]
pub(crate) struct Tickets(BTreeMap<(u8, u64, usize), u32>);

impl Tickets {
    pub fn draw(&mut self, at: Address, pe: usize) {
        *self.0.entry((at.region, at.offset, pe)).or_default() += 1;
    }

    pub fn release(&mut self, at: Address, pe: usize) {
        if let Entry::Occupied(mut count) = self.0.entry((at.region, at.offset, pe)) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    pub fn locks(&self) -> Vec<Address> {
        let addresses = self.0.keys();
        let mut locks: Vec<_> = addresses
            .map(|&(region, offset, _)| Address { region, offset })
            .collect();
        locks.dedup();
        locks
    }
}

impl Engine {
    pub(super) fn answer_watches(&mut self) {
        for index in (0..self.parked.len()).rev() {
            let Watch { pe, token, .. } = self.parked[index];
            if self.peers[pe].failure.is_some() {
                self.parked.swap_remove(index);
            } else if self.parked[index].is_due()
                && self.reply(pe, &Reply::Ready { token }).is_some()
            {
                self.parked.swap_remove(index);
                self.counters.sent += 1;
                self.attend(pe);
            }
        }
    }

    /// See [`Network::hand_over`](crate::Network::hand_over).
    pub fn hand_over(&mut self, lock: Address) -> Option<()> {
        let word = self.memory.locate_word(lock, Width::Four, true).ok()?;
        let &[pe] = self.unsettled_peers() else {
            return None;
        };
        // SAFETY: The word was checked.
        let next = (unsafe { apply(word, Width::Four, Atomic::Fetch) } as u32).wrapping_add(1);
        let is_next = |watch: &Watch| (watch.pe, watch.word, watch.value) == (pe, word, next);
        let index = self.parked.iter().position(is_next)?;
        let token = self.parked[index].token;
        let (peer, grant) = (&mut self.peers[pe], Request::Grant { token });
        // RDMA keeps no order with packets, and neither it nor a get is done when it has left.
        if !peer.fetches.is_empty() || peer.transfers > 0 {
            return None;
        }
        if !peer.request_pack.fits(grant.encoded_len()) && !self.open_requests(pe) {
            return None;
        }
        self.parked.swap_remove(index);
        // SAFETY: As above.
        unsafe { apply(word, Width::Four, Atomic::Add(1)) };
        self.peers[pe].request_pack.append(&grant);
        self.peers[pe].pack_writes = true;
        self.counters.sent += 1;
        Some(())
    }

    /// Takes in the answer to one of our watches.
    pub(super) fn end_watch(&mut self, token: u32) {
        match self.watching.get_mut(&token) {
            Some(&mut Watching::Forsaken { pe, lock }) => {
                self.watching.remove(&token);
                self.defer(pe, Request::Unlock { at: lock });
            }
            Some(watching) => *watching = Watching::Answered,
            None => {}
        }
    }

    /// Has a ticket that its caller gave up on released as soon as it is served.
    pub fn forsake_ticket(&mut self, token: u32, pe: usize, lock: Address) {
        let before = self.watching.insert(token, Watching::Forsaken { pe, lock });
        if matches!(before, Some(Watching::Answered)) {
            self.end_watch(token);
        }
    }
}
