//! Ticket locks: who has drawn a ticket here, and our own tickets that nobody waits for.

use super::{Engine, Watching};
use farside_proto::wire::{Address, Request};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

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
