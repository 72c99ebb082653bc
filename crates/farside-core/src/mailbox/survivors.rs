//! A round that the dead need not attend.
//!
//! A death is announced only once the process can write no more, so whether it arrived first is a
//! fact on which all who look afterwards agree.

use super::Mailbox;
use crate::error::Result;
use crate::recovery;
use crate::wait::{Bed, Blocker, Condition, Waiter};
use std::sync::atomic::Ordering::Relaxed;

struct Survivors<'a> {
    mailbox: &'a Mailbox,
    round: u32,
    /// Members before this rank have arrived, or never will.
    next: u32,
    deaths: u32,
}

impl Survivors<'_> {
    /// The deaths that the next member knew of, if it has arrived.
    #[inline(always)]
    fn known_to_next(&self) -> Option<u32> {
        self.mailbox.slot(self.round, self.next).code(self.round)
    }
}

impl Condition for Survivors<'_> {
    #[inline(always)]
    fn is_met(&mut self) -> bool {
        while self.next < self.mailbox.size {
            if self.next == self.mailbox.rank {
                self.next += 1;
                continue;
            }
            let deaths = self.known_to_next().or_else(|| {
                let pe = recovery::is_troubled().then(|| self.mailbox.pe(self.next))?;
                let place = recovery::place_in_deaths(pe)?;
                self.known_to_next().or(Some(place))
            });
            let Some(deaths) = deaths else { return false };
            self.deaths = self.deaths.max(deaths);
            self.next += 1;
        }
        true
    }

    fn blocker(&self) -> Blocker {
        Blocker::Survivors
    }

    fn awaited(&self) -> Option<u32> {
        Some(self.mailbox.pe(self.next))
    }

    fn bed(&self) -> Option<&'static Bed> {
        Some(self.mailbox.bed(self.round))
    }
}

impl Waiter {
    /// Gives every survivor the same number of deaths, which covers those that any member had
    /// `known` of and every member that did not arrive. The mailbox serves no other purpose.
    #[inline(always)]
    pub(crate) fn meet_survivors(&self, mailbox: &Mailbox, known: u32) -> Result<u32> {
        let round = mailbox.round.load(Relaxed).wrapping_add(1);
        mailbox.round.store(round, Relaxed);
        mailbox.slot(round, mailbox.rank).stamp(round, known, 0);
        let mut survivors = Survivors {
            mailbox,
            round,
            next: 0,
            deaths: known,
        };
        self.wait(&mut survivors)?;
        mailbox.bed(round).wake();
        mailbox.reclaim_slot(round.wrapping_add(1));
        Ok(survivors.deaths)
    }
}
