//! Describes collectives: their terms, their buffers, and whom each member has to wait for.

use super::addresses::{own, symmetric};
use super::recorder::Recorder;
use super::transfers::extent;
use super::{SYNC_SIZE, plain};
use crate::collective::{Fold, Slices};
use crate::objects::DEFAULT_CONTEXT;
use crate::observe::{Blocks, Call, Collective, Gathering, Site};
use crate::rma::Elements;
use crate::space::Access;
use farside_proto::check::{Action, After, CollectiveKind, Entry, Extent, SyncArray, Terms};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Null and empty blocks make no collective.
fn is_collective(collective: Collective) -> bool {
    !matches!(
        collective,
        Collective::Allocate { bytes: 0 }
            | Collective::Free { block: 0 }
            | Collective::Reallocate { block: 0, bytes: 0 }
    )
}

fn bytes_of(elements: Elements) -> usize {
    elements.count.saturating_mul(elements.width)
}

impl Recorder {
    /// `number` is that of a non-blocking collective, or 0.
    fn meeting(&self, gathering: Gathering, number: u64) -> u64 {
        let is_shared = std::ptr::eq(gathering.roll, self.runtime.shared().roll());
        let mut hasher = DefaultHasher::new();
        (gathering.channel, is_shared, number).hash(&mut hasher);
        gathering.roll.iter().for_each(|pe| pe.hash(&mut hasher));
        hasher.finish()
    }

    fn rank(&self, gathering: Gathering) -> u32 {
        gathering.roll.rank_of(self.runtime.identity()).unwrap_or(0)
    }

    fn terms(&self, collective: Collective) -> Terms {
        use CollectiveKind as Kind;
        let (kind, bytes, root, block) = match collective {
            Collective::Barrier => (Kind::Barrier, None, None, None),
            Collective::Sync => (Kind::Sync, None, None, None),
            Collective::FullBarrier => (Kind::FullBarrier, None, None, None),
            Collective::Allocate { bytes } => (Kind::Allocate, Some(bytes), None, None),
            Collective::Reallocate { block, bytes } => {
                (Kind::Reallocate, Some(bytes), None, Some(block))
            }
            Collective::Free { block } => (Kind::Free, None, None, Some(block)),
            Collective::Broadcast { elements, root, .. } => {
                (Kind::Named, Some(bytes_of(elements)), Some(root), None)
            }
            Collective::Fcollect { elements, .. } | Collective::Alltoall { elements, .. } => {
                (Kind::Named, Some(bytes_of(elements)), None, None)
            }
            Collective::Reduce { count, how, .. } => (
                Kind::Named,
                Some(count.saturating_mul(how.width as usize)),
                None,
                None,
            ),
            Collective::Collect { .. } | Collective::Alltoallv { .. } => {
                (Kind::Named, None, None, None)
            }
        };
        Terms {
            kind,
            bytes: bytes.map(|bytes| bytes as u64),
            root,
            block: block.and_then(|block| symmetric(self.runtime, block)),
        }
    }

    fn sync_array(&self, gathering: Gathering, array: (usize, usize)) -> Option<SyncArray> {
        let (address, bytes) = (array.0, array.1 * SYNC_SIZE);
        let (space, roll) = (&self.runtime.space, gathering.roll);
        let is_readable = address.is_multiple_of(4)
            && space.locate("pSync", address, bytes, Access::Read).is_ok();
        // SAFETY: the words are symmetric and aligned.
        let word = |index| unsafe { (address as *const u32).add(index).read_volatile() };
        Some(SyncArray {
            address: symmetric(self.runtime, address)?,
            is_initialized: !is_readable || (0..bytes / 4).all(|index| word(index) == 0),
            first: roll.pe(0),
            stride: roll.pe(u32::from(roll.size() > 1)) - roll.pe(0),
        })
    }

    fn entry(
        &self,
        gathering: Gathering,
        number: u64,
        terms: Terms,
        sync: Option<(usize, usize)>,
    ) -> Action {
        Action::Enter(Entry {
            meeting: self.meeting(gathering, number),
            size: gathering.roll.size(),
            rank: self.rank(gathering),
            terms,
            sync: sync.and_then(|array| self.sync_array(gathering, array)),
        })
    }

    pub(super) fn enter(&mut self, call: Call, gathering: Gathering, collective: Collective) {
        if !is_collective(collective) {
            return;
        }
        let terms = self.terms(collective);
        match terms.kind {
            CollectiveKind::Sync | CollectiveKind::Named => {}
            CollectiveKind::FullBarrier => self.quiet(call.site, None, None),
            _ => self.quiet(call.site, Some(DEFAULT_CONTEXT), None),
        }
        self.step(call.site, self.entry(gathering, 0, terms, call.sync));
        // After the entry, so that another member's leaving does not show them to be free.
        for (extent, writes) in self.buffers_of(gathering, collective) {
            self.step(call.site, Action::Use { extent, writes });
        }
    }

    /// Each with whether it is written. A collect's destination is known only at the end.
    fn buffers_of(&self, gathering: Gathering, collective: Collective) -> Vec<(Extent, bool)> {
        let (size, rank) = (gathering.roll.size() as usize, self.rank(gathering));
        let whole = |address, bytes: usize| {
            Extent::bytes(own(self.runtime, address), bytes as u64).normalized()
        };
        let (source, dest) = match collective {
            Collective::Broadcast {
                dest,
                source,
                elements,
                root,
                to_root,
            } => {
                let (bytes, is_root) = (bytes_of(elements), root == rank as i32);
                (
                    whole(source, bytes).filter(|_| is_root),
                    whole(dest, bytes).filter(|_| !is_root || (to_root && dest != source)),
                )
            }
            Collective::Collect {
                source, elements, ..
            } => (whole(source, bytes_of(elements)), None),
            Collective::Fcollect {
                dest,
                source,
                elements,
            } => {
                let bytes = bytes_of(elements);
                (
                    whole(source, bytes),
                    whole(dest, bytes.saturating_mul(size)),
                )
            }
            Collective::Reduce {
                dest,
                source,
                count,
                how,
            } => {
                let bytes = count.saturating_mul(how.width as usize);
                (whole(source, bytes), whole(dest, bytes))
            }
            Collective::Alltoall {
                dest,
                source,
                strides,
                elements,
            } => {
                let block = Elements {
                    count: 1,
                    ..elements
                };
                let blocks = Blocks {
                    block,
                    count: elements.count.saturating_mul(size),
                    strides,
                };
                let side = |address, stride| extent(own(self.runtime, address), blocks, stride);
                (side(source, strides.source), side(dest, strides.dest))
            }
            Collective::Alltoallv {
                dest,
                source,
                width,
            } => {
                let parts = |slices: Slices, writes| {
                    let parts = slices.offsets.iter().zip(slices.counts);
                    Vec::from_iter(parts.filter_map(|(offset, count)| {
                        let address = slices.array.checked_add(offset.checked_mul(width)?)?;
                        Some((whole(address, count.checked_mul(width)?)?, writes))
                    }))
                };
                return [parts(source, false), parts(dest, true)].concat();
            }
            _ => (None, None),
        };
        let both = [source.map(|it| (it, false)), dest.map(|it| (it, true))];
        both.into_iter().flatten().collect()
    }

    pub(super) fn leave(
        &mut self,
        site: &Site,
        gathering: Gathering,
        collective: Collective,
        outcome: usize,
    ) {
        if !is_collective(collective) {
            return;
        }
        if let Collective::Collect { dest, .. } = collective {
            let extent = Extent::bytes(own(self.runtime, dest), outcome as u64);
            self.step(
                site,
                Action::Use {
                    extent,
                    writes: true,
                },
            );
        }
        let (terms, rank) = (self.terms(collective), self.rank(gathering));
        // The standard promises only what the data requires.
        let (start, end) = match collective {
            _ if terms.kind == CollectiveKind::Named && terms.bytes == Some(0) => (0, 0),
            Collective::Broadcast { root, .. } => (root as u32, root as u32 + 1),
            Collective::Reduce { how, .. } if how.fold != Fold::Total => (0, rank + 1),
            _ => (0, gathering.roll.size()),
        };
        let (meeting, after) = (self.meeting(gathering, 0), After { start, end });
        if let Collective::Broadcast { dest, elements, .. } = collective
            && start < end
            && start != rank
            && plain::is_instrumented()
            && let Some(address) = symmetric(self.runtime, dest)
        {
            let extent = Extent::bytes(address, bytes_of(elements) as u64);
            self.step(
                site,
                Action::Receive {
                    meeting,
                    rank,
                    root: start,
                    extent,
                },
            );
        }
        self.step(
            site,
            Action::Leave {
                meeting,
                rank,
                after,
            },
        );

        let is_refused = outcome == 0 && terms.bytes.is_some_and(|bytes| bytes != 0);
        if let Some(start) = terms.block.filter(|_| !is_refused) {
            self.step(site, Action::Freed { start });
        }
        if let CollectiveKind::Allocate | CollectiveKind::Reallocate = terms.kind
            && let Some((start, len)) = symmetric(self.runtime, outcome).zip(terms.bytes)
        {
            self.step(site, Action::Allocated { start, len });
        }
    }

    pub(super) fn start(&mut self, site: &Site, gathering: Gathering, number: u64) {
        let terms = Terms {
            kind: CollectiveKind::Named,
            bytes: None,
            root: None,
            block: None,
        };
        self.step(site, self.entry(gathering, number, terms, None));
    }

    pub(super) fn finish(&mut self, site: &Site, gathering: Gathering, number: u64) {
        let (meeting, rank) = (self.meeting(gathering, number), self.rank(gathering));
        let after = After {
            start: 0,
            end: gathering.roll.size(),
        };
        self.step(
            site,
            Action::Leave {
                meeting,
                rank,
                after,
            },
        );
    }
}
