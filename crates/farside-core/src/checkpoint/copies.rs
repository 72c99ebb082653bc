//! Moving parts of checkpoints between nodes.

use super::settle::Errand;
use super::{Session, Share};
use crate::error::{Error, Result};
use crate::wait::Blocker;
use farside_proto::checkpoint::{Id, copies};
use farside_sys::checkpoints::store::Slot;
use std::sync::atomic::Ordering::Relaxed;

/// No team has it, since its PE would be beyond any job.
const CHANNEL: u64 = 0xffff << 48 | u32::from_be_bytes(*b"ckpt") as u64;

/// A part on its way to or from `peer`. Both are numbers at launch.
struct Parcel {
    peer: u32,
    owner: u32,
    bytes: *mut [u8],
}

impl Session<'_> {
    /// For each rank, the rank that takes in its copy. It is empty on a single node.
    pub(super) fn keepers(&self) -> Vec<u32> {
        let Some(cluster) = &self.runtime.process.cluster else {
            return Vec::new();
        };
        let world = self.runtime.world();
        let node = |rank| cluster.node_of[world.pe(rank) as usize];
        let nodes: Vec<u32> = (0..world.size()).map(node).collect();
        copies::keepers(&nodes, &self.runtime.hosts())
    }

    /// Collective. Gives each member's keeper a copy of its part of `id`, unless it has one.
    /// `sizes` are the parts' lengths, by rank.
    pub(super) fn send_copies(&mut self, id: Id, keepers: &[u32], sizes: &[u64]) -> Result<()> {
        let (world, me) = (self.runtime.world(), self.me());
        let keeper = world.pe(keepers[world.rank() as usize]);
        let guests = (0..world.size()).filter(|&rank| keepers[rank as usize] == world.rank());
        let guests: Vec<_> = guests
            .map(|rank| (world.pe(rank), sizes[rank as usize]))
            .collect();
        // Only a checkpoint from an earlier era can have copies already.
        let mut wanted = vec![1; guests.len()];
        let mut is_wanted = 1;
        if id == self.held() {
            for (wish, &(pe, _)) in wanted.iter_mut().zip(&guests) {
                self.kept.store.forget_after(pe, id);
                *wish = self.kept.store.find(pe, id).is_none().into();
            }
            let wishes = guests.iter().zip(&wanted);
            let wishes = wishes.map(|(&(pe, _), &wish)| (pe, wish));
            is_wanted = self.swap_words(wishes, [keeper])?[0];
        }
        let incoming = guests.into_iter().zip(wanted);
        let incoming =
            incoming.filter_map(|((pe, bytes), wish)| (wish == 1).then_some((pe, pe, bytes)));
        let outgoing = (is_wanted == 1).then_some((keeper, me));
        self.transfer(id, outgoing.into_iter().collect(), incoming.collect())
    }

    /// Collective. Brings their parts of `id` to the members that lack them.
    pub(super) fn fetch_copies(&mut self, id: Id, errands: &[Errand]) -> Result<()> {
        if errands.is_empty() {
            return Ok(());
        }
        let (world, store, me) = (self.runtime.world(), &self.kept.store, self.me());
        let served = errands.iter().filter(|it| it.server == Some(world.rank()));
        let served: Vec<u32> = served.map(|errand| world.pe(errand.lacking)).collect();
        let mine = errands.iter().find(|it| it.lacking == world.rank());
        let server = mine.and_then(|errand| Some(world.pe(errand.server?)));
        let size = |&pe: &u32| (pe, store.find(pe, id).map_or(0, |slot| store.bytes(slot)));
        let sizes = self.swap_words(served.iter().map(size), server)?;
        let incoming = server.map(|server| (server, me, sizes[0]));
        let outgoing = served.into_iter().map(|pe| (pe, pe)).collect();
        self.transfer(id, outgoing, incoming.into_iter().collect())
    }

    /// Sends a word to each of some PEs, and gives one from each of `sources`.
    fn swap_words(
        &self,
        words: impl Iterator<Item = (u32, u64)>,
        sources: impl IntoIterator<Item = u32>,
    ) -> Result<Vec<u64>> {
        let parcel = |(peer, word): &mut (u32, u64)| Parcel {
            peer: *peer,
            // A tag that no part has.
            owner: u32::MAX,
            bytes: bytemuck::bytes_of_mut(word),
        };
        let mut sent: Vec<_> = words.collect();
        let mut received: Vec<_> = sources.into_iter().map(|pe| (pe, 0)).collect();
        let [outgoing, incoming]: [Vec<_>; 2] =
            [&mut sent, &mut received].map(|words| words.iter_mut().map(parcel).collect());
        // SAFETY: the words outlive the call, and are too short for RDMA.
        unsafe { self.exchange(&outgoing, &incoming)? };
        Ok(received.into_iter().map(|(_, word)| word).collect())
    }

    /// Collective. Sends parts of `id`, each given as a peer and an owner, and stores those that
    /// come in, which have a length too.
    fn transfer(
        &mut self,
        id: Id,
        outgoing: Vec<(u32, u32)>,
        incoming: Vec<(u32, u32, u64)>,
    ) -> Result<()> {
        let prepare = || -> Share<(Vec<Parcel>, Vec<Parcel>, Vec<Slot>)> {
            let (mut sends, mut receives, mut slots) = (Vec::new(), Vec::new(), Vec::new());
            for (peer, owner) in outgoing {
                let slot = self.kept.store.find(owner, id);
                let bytes = self.view(slot.ok_or("a part of the checkpoint has gone")?)?;
                sends.push(Parcel { peer, owner, bytes });
            }
            for (peer, owner, len) in incoming {
                let (slot, bytes) = self.claim(owner, id, len)?;
                receives.push(Parcel { peer, owner, bytes });
                slots.push(slot);
            }
            Ok((sends, receives, slots))
        };
        let prepared = prepare();
        let ((sends, receives, slots), _) = self.agree(prepared, |_| 0)?;
        // SAFETY: the slots stay mapped until they are next claimed. If a crash interrupts this,
        // that is in a later era, whose repair has closed this network.
        unsafe { self.exchange(&sends, &receives)? };
        for slot in slots {
            self.kept.store.seal(slot, id);
        }
        Ok(())
    }

    /// # Safety
    /// The parcels' bytes must be valid, and stay so after an error as the network requires.
    unsafe fn exchange(&self, outgoing: &[Parcel], incoming: &[Parcel]) -> Result<()> {
        let (link, waiter) = (crate::link::required()?, &self.runtime.waiter);
        link.call_awaiting(waiter, Blocker::Member, |network, wait| {
            let mut sendings = Vec::new();
            for &Parcel { peer, owner, bytes } in outgoing {
                let (pe, tag) = (peer as usize, owner.into());
                // SAFETY: passed on from the caller.
                sendings.push(unsafe { network.start_send(pe, CHANNEL, tag, bytes, wait)? });
            }
            for &Parcel { peer, owner, bytes } in incoming {
                // SAFETY: likewise.
                unsafe { network.receive_into(peer as usize, CHANNEL, owner.into(), bytes, wait)? };
            }
            sendings.into_iter().try_for_each(|it| it.finish(wait))
        })
    }

    /// After an era's first commit: frees the parts of the dead, and copies that now go elsewhere.
    pub(super) fn tidy(&mut self, keepers: &[u32]) -> Result<()> {
        let (process, world) = (self.runtime.process, self.runtime.world());
        let mut neighbours = process.node.seats().iter().map(|it| it.pe.load(Relaxed));
        let first = neighbours.find(|&pe| world.rank_of(pe).is_some());
        if std::mem::replace(&mut self.kept.is_tidy, true) || first != Some(self.me()) {
            return Ok(());
        }
        let is_here = |rank| process.seat_of(world.pe(rank)).is_some();
        let has_guest = |rank: u32| keepers.get(rank as usize).is_some_and(|&it| is_here(it));
        for pe in 0..process.pes {
            if !world
                .rank_of(pe)
                .is_some_and(|it| is_here(it) || has_guest(it))
            {
                let pinned = process.seat_of(pe).map(|_| self.kept.desk.pinned());
                let released = self.kept.store.release(pe, pinned.as_slice());
                released.map_err(Error::system("free an old checkpoint"))?;
            }
        }
        Ok(())
    }
}
