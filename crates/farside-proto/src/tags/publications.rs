//! Values that are known by their tag alone.
//!
//! A tag's home lists its publishers. The lists are in no checkpoint: after a restart, the
//! publishers and subscribers repeat themselves. A retired value stays until every PE that fetched
//! it has saved it.
//!
//! A replacement can't know who fetched from its predecessor, and a subscriber that died too has
//! forgotten. So it frees nothing until every other PE has vouched, by a checkpoint made when it had
//! repeated all that anybody has from it. If all vouch in one epoch, with no restart between them,
//! then whatever led to a retirement has been done again, and that includes the fetches.

use super::store::fingerprint_of;
use super::{Exchange, Fault, Fingerprint, Packet, Piece, Tag};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize, Deserialize)]
pub(super) struct Publication {
    pub piece: Piece,
    fingerprint: Fingerprint,
    /// Its number among this PE's.
    number: u64,
    pub is_retired: bool,
    /// Those that have fetched it since their last checkpoint, each with the highest number of such
    /// a subscription. A replacement may checkpoint before it has come that far.
    pub pins: BTreeMap<u32, u64>,
    #[serde(skip)]
    is_listed: bool,
}

#[derive(Default)]
pub(super) struct Vouches {
    epoch: u64,
    pub missing: BTreeSet<u32>,
}

#[derive(Default)]
pub(super) struct Directory {
    listings: BTreeMap<Tag, Listing>,
    /// This PE's own publications whose homes have yet to answer.
    unlisted: usize,
}

#[derive(Default)]
struct Listing {
    publishers: BTreeMap<u32, Fingerprint>,
    askers: BTreeSet<u32>,
}

impl Directory {
    pub fn forget(&mut self, pe: u32) {
        self.listings.retain(|_, listing| {
            listing.publishers.remove(&pe);
            listing.askers.remove(&pe);
            !(listing.publishers.is_empty() && listing.askers.is_empty())
        });
    }
}

impl Exchange {
    pub(super) fn home_of(&self, tag: &Tag) -> u32 {
        (tag.digest(0) % u64::from(self.pes())) as u32
    }

    /// Publishing the same value again changes nothing.
    pub fn publish(&mut self, tag: &Tag, data: &[u8]) -> Result<(), Fault> {
        self.durable.published += 1;
        let store = &mut self.durable.store;
        if let Some(old) = self.durable.publications.get_mut(tag) {
            if store.block(&old.piece) != data {
                return Err(Fault::TwoValues(*tag, [self.me; 2]));
            }
            if std::mem::take(&mut old.is_retired) {
                store.set_published(&old.piece, true);
            }
            return Ok(());
        }
        let fingerprint = fingerprint_of(data);
        let piece = store.intern_as(data, fingerprint);
        store.set_published(&piece, true);
        let publication = Publication {
            piece,
            fingerprint,
            number: self.durable.published,
            is_retired: false,
            pins: BTreeMap::new(),
            is_listed: false,
        };
        self.durable.publications.insert(*tag, publication);
        self.directory.unlisted += 1;
        self.post(self.home_of(tag), Packet::Announce(*tag, fingerprint));
        Ok(())
    }

    /// The size of a value that this PE has published and not retired.
    pub fn published(&self, tag: &Tag) -> Option<usize> {
        let publication = self.durable.publications.get(tag)?;
        (!publication.is_retired).then(|| publication.piece.shape.total())
    }

    /// Says whether the tag was published.
    pub fn retire(&mut self, tag: &Tag) -> bool {
        let publication = self.durable.publications.get_mut(tag);
        let Some(publication) = publication.filter(|it| !it.is_retired) else {
            return false;
        };
        publication.is_retired = true;
        self.durable.store.set_published(&publication.piece, false);
        if publication.pins.is_empty() && self.vouches.missing.is_empty() {
            self.withdraw(tag);
        }
        true
    }

    /// Whether the homes have accepted this publication, or all.
    pub fn is_listed(&self, tag: Option<&Tag>) -> bool {
        match tag {
            Some(tag) => (self.durable.publications.get(tag)).is_none_or(|it| it.is_listed),
            None => self.directory.unlisted == 0,
        }
    }

    pub fn subscribe(&mut self, tag: &Tag) {
        self.durable.subscribed += 1;
        if (self.subscriptions.insert(*tag, self.durable.subscribed)).is_none() {
            self.post(self.home_of(tag), Packet::Find(*tag));
        }
    }

    /// Says whether the value ends the subscriptions to its tag.
    pub(super) fn on_value(&mut self, pe: u32, tag: &Tag, subscription: u64, number: u64) -> bool {
        let is_pinned = self.is_logging && pe != self.me;
        if is_pinned {
            let channel = &mut self.durable.channels[pe as usize];
            (channel.is_owed, channel.witnessed) = (true, channel.witnessed.max(number));
        }
        match self.subscriptions.get(tag) {
            // A replacement could checkpoint between the two, so the pin must cover the later.
            Some(&latest) if is_pinned && latest > subscription => {
                self.post(pe, Packet::Fetch(*tag, latest));
                false
            }
            _ => self.subscriptions.remove(tag).is_some(),
        }
    }

    fn withdraw(&mut self, tag: &Tag) {
        if let Some(publication) = self.durable.publications.remove(tag) {
            self.directory.unlisted -= usize::from(!publication.is_listed);
            self.durable.store.release(publication.piece);
            self.post(self.home_of(tag), Packet::Withdraw(*tag));
        }
    }

    pub(super) fn await_vouches(&mut self, epoch: u64) {
        let missing = (0..self.pes()).filter(|&pe| pe != self.me).collect();
        self.vouches = Vouches { epoch, missing };
    }

    pub(super) fn unpin(&mut self, pe: u32, subscribed: u64, epoch: Option<u64>) {
        if let Some(epoch) = epoch.filter(|_| !self.vouches.missing.is_empty()) {
            if epoch > self.vouches.epoch {
                self.await_vouches(epoch);
            }
            if epoch == self.vouches.epoch {
                self.vouches.missing.remove(&pe);
            }
        }
        let (is_vouched, mut unneeded) = (self.vouches.missing.is_empty(), Vec::new());
        for (tag, publication) in &mut self.durable.publications {
            let pins = &mut publication.pins;
            pins.retain(|&holder, count| holder != pe || *count > subscribed);
            if publication.is_retired && publication.pins.is_empty() && is_vouched {
                unneeded.push(*tag);
            }
        }
        unneeded.iter().for_each(|tag| self.withdraw(tag));
    }

    /// To one home, or after this PE's own restart to all.
    pub(super) fn announce_again(&mut self, home: Option<u32>) {
        let all = self.durable.publications.iter();
        let all = Vec::from_iter(all.map(|(tag, it)| (self.home_of(tag), *tag, it.fingerprint)));
        if home.is_none() {
            self.directory.unlisted = all.len();
        }
        for (pe, tag, fingerprint) in all {
            if home.is_none_or(|home| home == pe) {
                self.post(pe, Packet::Announce(tag, fingerprint));
            }
        }
    }

    pub(super) fn on_publication_packet(&mut self, pe: u32, packet: Packet) -> Result<(), Fault> {
        let listings = &mut self.directory.listings;
        match packet {
            Packet::Announce(tag, fingerprint) => {
                let listing = listings.entry(tag).or_default();
                let mut others = listing.publishers.iter();
                if let Some((&other, _)) = others.find(|(_, it)| **it != fingerprint) {
                    return Err(Fault::TwoValues(tag, [other, pe]));
                }
                listing.publishers.insert(pe, fingerprint);
                for asker in std::mem::take(&mut listing.askers) {
                    self.post(asker, Packet::Found(tag, pe));
                }
                self.post(pe, Packet::Listed(tag));
            }
            Packet::Withdraw(tag) => {
                if let Some(listing) = listings.get_mut(&tag) {
                    listing.publishers.remove(&pe);
                    if listing.publishers.is_empty() && listing.askers.is_empty() {
                        listings.remove(&tag);
                    }
                }
            }
            Packet::Listed(tag) => {
                if let Some(publication) = self.durable.publications.get_mut(&tag) {
                    self.directory.unlisted -= usize::from(!publication.is_listed);
                    publication.is_listed = true;
                }
            }
            Packet::Find(tag) => {
                let listing = listings.entry(tag).or_default();
                match listing.publishers.keys().next() {
                    Some(&publisher) => self.post(pe, Packet::Found(tag, publisher)),
                    None => _ = listing.askers.insert(pe),
                }
            }
            Packet::Found(tag, publisher) => {
                if let Some(&subscription) = self.subscriptions.get(&tag) {
                    self.post(publisher, Packet::Fetch(tag, subscription));
                }
            }
            Packet::Missing(tag) if self.subscriptions.contains_key(&tag) => {
                self.post(self.home_of(&tag), Packet::Find(tag));
            }
            Packet::Fetch(tag, subscription) => match self.durable.publications.get_mut(&tag) {
                Some(it) => {
                    if self.is_logging && pe != self.me {
                        let pin = it.pins.entry(pe).or_default();
                        *pin = subscription.max(*pin);
                    }
                    let packet = Packet::Value {
                        tag,
                        subscription,
                        publication: it.number,
                    };
                    let piece = self.durable.store.share(&it.piece, it.piece.shape);
                    self.queue(pe, packet, Some(piece));
                }
                None => self.post(pe, Packet::Missing(tag)),
            },
            _ => {}
        }
        Ok(())
    }
}
